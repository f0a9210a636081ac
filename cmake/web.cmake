# Builds gateway/web into one HTML file, and embeds it in TARGET as purlin::WebFiles().
function(purlin_web target)
  find_program(NODE NAMES node nodejs REQUIRED)
  find_program(NPM npm REQUIRED)
  # The packages go to the build folder, so that the sources may be read-only.
  set(work ${PROJECT_BINARY_DIR}/web)
  set(lists ${PROJECT_SOURCE_DIR}/package.json ${PROJECT_SOURCE_DIR}/package-lock.json)
  file(MAKE_DIRECTORY ${work}/out)
  add_custom_command(OUTPUT ${work}/installed DEPENDS ${lists} WORKING_DIRECTORY ${work}
                     COMMAND ${CMAKE_COMMAND} -E copy ${lists} .
                     COMMAND ${NPM} ci --omit=dev --ignore-scripts --no-audit --no-fund
                             --prefer-offline --loglevel=error
                     COMMAND ${CMAKE_COMMAND} -E touch installed)
  set(folder ${PROJECT_SOURCE_DIR}/gateway/web)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/src/*.ts ${folder}/styles/*.css)
  add_custom_command(OUTPUT ${work}/out/page.html
                     DEPENDS ${work}/installed ${sources} ${folder}/page.html ${folder}/bundle.js
                             ${PROJECT_SOURCE_DIR}/gpu/data/gpus.json
                     COMMAND ${NODE} ${folder}/bundle.js ${work}/node_modules ${work}/out/page.html)
  purlin_embed(${target} WebFiles ${work}/out page.html)
endfunction()
