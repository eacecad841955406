baton_layer(transfer PUBLIC baton_base)
include(cuda/Cuda.cmake)

add_library(baton::transfer ALIAS baton_transfer)
set_target_properties(baton_transfer PROPERTIES EXPORT_NAME transfer)
set_target_properties(baton_base PROPERTIES EXPORT_NAME base)

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/baton)
write_basic_package_version_file(batonConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS baton_transfer baton_base EXPORT batonTargets COMPONENT development)
install(EXPORT batonTargets NAMESPACE baton:: DESTINATION ${package_folder} COMPONENT development)
install(FILES ${PROJECT_SOURCE_DIR}/cmake/batonConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/batonConfigVersion.cmake
  DESTINATION ${package_folder} COMPONENT development)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/baton TYPE INCLUDE COMPONENT development)
