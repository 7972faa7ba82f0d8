# Installs the library for `find_package(anystride)`.

include(CMakePackageConfigHelpers)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/anystride")

install(TARGETS anystride EXPORT anystride-targets COMPONENT cpp)
install(DIRECTORY include/ TYPE INCLUDE COMPONENT cpp)
install(EXPORT anystride-targets NAMESPACE anystride:: DESTINATION "${package_folder}" COMPONENT cpp)

write_basic_package_version_file(anystride-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/anystride-config.cmake "${PROJECT_BINARY_DIR}/anystride-config-version.cmake"
        DESTINATION "${package_folder}" COMPONENT cpp)
