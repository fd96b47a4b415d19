# Makes .pte files from what Kconfig names, as steps of the build.

# Sets `output` to the text of the Kconfig string `option`. Zephyr leaves its escapes in.
function(rushlight_unescaped output option)
  string(REGEX REPLACE "\\\\(.)" "\\1" text "${${option}}")
  set(${output} "${text}" PARENT_SCOPE)
endfunction()

# The same, with CMake variables expanded.
function(rushlight_text output option)
  rushlight_unescaped(text ${option})
  string(CONFIGURE "${text}" text)
  set(${output} "${text}" PARENT_SCOPE)
endfunction()

# The same, as a list of words that a shell would find. A variable's value stays in one word.
function(rushlight_words output option)
  rushlight_unescaped(text ${option})
  separate_arguments(words UNIX_COMMAND "${text}")
  string(CONFIGURE "${words}" words)
  set(${output} "${words}" PARENT_SCOPE)
endfunction()

# Sets `output` to the file that `setting` names: in the application's folder or, as upstream's
# module allows, in the workspace's.
function(rushlight_find_file output path setting)
  cmake_path(ABSOLUTE_PATH path BASE_DIRECTORY "${APPLICATION_SOURCE_DIR}" NORMALIZE OUTPUT_VARIABLE near)
  cmake_path(ABSOLUTE_PATH path BASE_DIRECTORY "${ZEPHYR_BASE}/.." NORMALIZE OUTPUT_VARIABLE far)
  if(EXISTS "${near}")
    set(${output} "${near}" PARENT_SCOPE)
  elseif(EXISTS "${far}")
    set(${output} "${far}" PARENT_SCOPE)
  else()
    message(FATAL_ERROR
      "${setting} names ${near}, which does not exist. A relative path starts at the application's folder.")
  endif()
endfunction()

# Sets `output` to the files that `option` lists.
function(rushlight_listed_files output option)
  rushlight_words(paths ${option})
  set(files "")
  foreach(path IN LISTS paths)
    rushlight_find_file(file "${path}" ${option})
    list(APPEND files "${file}")
  endforeach()
  set(${output} "${files}" PARENT_SCOPE)
endfunction()

# Adds `target`, which makes `program` with the subcommand and the arguments in RUN.
function(rushlight_add_export_step target program)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "DIRECTORY;COMMENT" "RUN;DEPENDS")
  get_property(command GLOBAL PROPERTY RUSHLIGHT_COMMAND)
  file(GLOB_RECURSE exporter "${ZEPHYR_RUSHLIGHT_MODULE_DIR}/python/rushlight/*.py")
  list(INSERT arg_RUN 1 "--output=${program}" "--depfile=${program}.d")
  add_custom_command(
    OUTPUT "${program}"
    COMMAND "${command}" ${arg_RUN}
    DEPENDS "${command}" ${exporter} ${arg_DEPENDS}
    DEPFILE "${program}.d"
    WORKING_DIRECTORY "${arg_DIRECTORY}"
    COMMENT "${arg_COMMENT}"
    USES_TERMINAL VERBATIM
  )
  add_custom_target(${target} DEPENDS "${program}")
  add_dependencies(${target} rushlight_command)
endfunction()

# Adds `target`, which exports `model` as the .pte file `program`, with the options in Kconfig. Any
# further arguments are options of `rushlight export`, and win over those.
function(rushlight_export target model program)
  rushlight_text(export_target CONFIG_EXECUTORCH_EXPORT_TARGET)
  if(export_target STREQUAL "" AND CONFIG_EXECUTORCH_ETHOS_U)
    set(export_target ${CONFIG_ETHOS_U_NPU_NAME})
  elseif(export_target STREQUAL "")
    rushlight_describe_core()
    set(export_target ${core})
  endif()
  rushlight_words(options CONFIG_EXECUTORCH_EXPORT_OPTIONS)
  rushlight_npu_export_options(npu_options "--target=${export_target}" ${options} ${ARGN})
  list(PREPEND options ${npu_options})
  if(NOT CONFIG_EXECUTORCH_EXPORT_PER_CHANNEL)
    list(APPEND options --per-tensor)
  endif()
  rushlight_listed_files(declared CONFIG_EXECUTORCH_EXPORT_PYTHON_DEPENDENCIES)
  list(TRANSFORM declared PREPEND --depends=)

  cmake_path(GET model FILENAME name)
  set(files "")
  if(model MATCHES "\\.(py|pt2)$")
    cmake_path(ABSOLUTE_PATH model NORMALIZE)
    set(files "${model}")
  endif()
  cmake_path(ABSOLUTE_PATH program BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  rushlight_add_export_step(${target} "${program}"
    RUN export "${model}" "--target=${export_target}" ${options} ${declared} ${ARGN}
    DEPENDS ${files}
    DIRECTORY "${APPLICATION_SOURCE_DIR}"
    COMMENT "Exporting ${name}"
  )
endfunction()

# Adds `target`, which makes `program` with the user's own script.
function(rushlight_export_with_script target program)
  set(prefix CONFIG_EXECUTORCH_EXPORT_PYTHON)
  rushlight_text(script ${prefix}_SCRIPT)
  rushlight_find_file(script "${script}" ${prefix}_SCRIPT)
  rushlight_words(arguments ${prefix}_ARGS)
  rushlight_text(generated ${prefix}_GENERATED_OUTPUT)
  if(generated STREQUAL "")
    set(generated configured_model.pte)
  endif()
  rushlight_listed_files(declared CONFIG_EXECUTORCH_EXPORT_PYTHON_DEPENDENCIES)
  cmake_path(GET script FILENAME name)
  rushlight_add_export_step(${target} "${program}"
    RUN export-script "${script}" "--generated=${generated}" -- ${arguments}
    DEPENDS "${script}" ${declared}
    DIRECTORY "${APPLICATION_BINARY_DIR}"
    COMMENT "Exporting with ${name}"
  )
endfunction()
