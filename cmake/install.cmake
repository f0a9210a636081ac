# cmake --install, and CPack's .deb and relocatable tarball.
include(GNUInstallDirs)

add_custom_command(OUTPUT purlin.1 purlin.bash purlin.fish DEPENDS purlin
                   COMMAND purlin help --man > purlin.1
                   COMMAND purlin completion bash > purlin.bash
                   COMMAND purlin completion fish > purlin.fish)
add_custom_target(manual ALL DEPENDS purlin.1 purlin.bash purlin.fish)

# The tarball's libraries lie there. Only the older kind of search path also serves what they need.
set_target_properties(purlin PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/purlin"
                      INSTALL_RPATH_USE_LINK_PATH ON)
target_link_options(purlin PRIVATE LINKER:--disable-new-dtags)

set(share ${CMAKE_INSTALL_DATADIR})
install(TARGETS purlin)
install(FILES ${PROJECT_BINARY_DIR}/purlin.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${PROJECT_BINARY_DIR}/purlin.bash DESTINATION ${share}/bash-completion/completions
        RENAME purlin)
install(FILES ${PROJECT_BINARY_DIR}/purlin.fish DESTINATION ${share}/fish/vendor_completions.d)
install(FILES README.md LICENSE NOTICE TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(DIRECTORY deploy/ DESTINATION ${share}/purlin USE_SOURCE_PERMISSIONS)
install(CODE "set(program $<TARGET_FILE:purlin>)" COMPONENT libraries EXCLUDE_FROM_ALL)
install(SCRIPT cmake/bundle_libraries.cmake COMPONENT libraries EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR TGZ)
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
if(DPKG_SHLIBDEPS AND NOT DEFINED ENV{CONDA_PREFIX})
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_FILE_NAME purlin-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "GPU profile analysis for whole jobs and clusters")
set(CPACK_PACKAGE_CONTACT "The purlin project" CACHE STRING "The maintainer that the .deb names")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "It merges the ranks' counters and traces, and compares jobs.")
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/cmake/package_options.cmake)
include(CPack)
