# Adds the files that match each pattern, from the project's root, as one translation unit. Most of a
# small file's time, in the compiler and in clang-tidy, goes on the standard library's headers.
function(add_units target)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_MODE GROUP UNITY_BUILD_RELOCATABLE ON)
  foreach(pattern IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${pattern})
    string(MAKE_C_IDENTIFIER ${pattern} unit)
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${unit})
    target_sources(${target} PRIVATE ${sources})
  endforeach()
endfunction()
