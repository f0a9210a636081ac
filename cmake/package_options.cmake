# Read by CPack for each kind of package. The tarball carries its libraries; the .deb depends on them.
list(GET CPACK_INSTALL_CMAKE_PROJECTS 0 build_folder)
if(CPACK_GENERATOR STREQUAL "TGZ")
  list(APPEND CPACK_INSTALL_CMAKE_PROJECTS ${build_folder} purlin libraries /)
endif()
