# Chooses the operators of an image that loads its models, and passes on the files that go with any model.

# Sets `options` to those that give the command the data files and the extensions, and `files` to those files.
function(rushlight_companions options files)
  rushlight_listed_files(data CONFIG_EXECUTORCH_DATA_FILES)
  set(${files} "${data}" PARENT_SCOPE)
  rushlight_words(extensions CONFIG_EXECUTORCH_EXTENSIONS)
  list(TRANSFORM data PREPEND --data=)
  list(TRANSFORM extensions PREPEND --extension=)
  set(${options} ${data} ${extensions} PARENT_SCOPE)
endfunction()

# Writes operators.rs, which rust/src/load.rs includes.
function(rushlight_select_operators)
  rushlight_companions(options data)
  rushlight_npu_options(npu)
  list(APPEND options ${npu})
  rushlight_listed_files(models CONFIG_EXECUTORCH_LOAD_MODELS)
  foreach(model IN LISTS models)
    list(APPEND options "--model=${model}")
  endforeach()
  if(CONFIG_EXECUTORCH_LOAD_TOSA)
    list(APPEND options --tosa)
  endif()
  rushlight_words(dtypes CONFIG_EXECUTORCH_DTYPES)
  list(TRANSFORM dtypes PREPEND --dtype=)
  get_cmake_property(groups VARIABLES)
  list(FILTER groups INCLUDE REGEX "^CONFIG_EXECUTORCH_OPERATORS_")
  list(REMOVE_DUPLICATES groups)
  list(TRANSFORM groups REPLACE "^CONFIG_EXECUTORCH_OPERATORS_" --group=)
  list(TRANSFORM groups TOLOWER)

  get_property(command GLOBAL PROPERTY RUSHLIGHT_COMMAND)
  set(selection "${CMAKE_CURRENT_BINARY_DIR}/operators.rs")
  add_custom_command(
    OUTPUT "${selection}"
    COMMAND "${command}" operators ${groups} ${dtypes} ${options} -o "${selection}"
    DEPENDS "${command}" ${models} ${data}
    COMMENT "Choosing the operators to load with"
    VERBATIM
  )
  add_custom_target(rushlight_operators DEPENDS "${selection}")
  add_dependencies(rushlight_operators rushlight_command)
  cmake_language(DEFER DIRECTORY "${APPLICATION_SOURCE_DIR}"
    CALL add_dependencies zephyr_generated_headers rushlight_operators
  )
  set_property(GLOBAL PROPERTY RUSHLIGHT_OPERATORS "${selection}")
endfunction()
