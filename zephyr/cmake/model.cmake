# Bakes the models that Kconfig names. Each becomes model.rs, model.bin and model.h: in
# baked/rushlight for the default model, and in baked/rushlight/NAME for a named one.

# Adds the target `rushlight_baked_<stem>`, which bakes `program` into `folder` once the target
# `prerequisite` is built. Further arguments are options of `rushlight bake`.
function(rushlight_bake stem program prerequisite folder)
  rushlight_describe_core()
  rushlight_companions(companions data)
  rushlight_npu_options(npu)
  set(options --core ${core} --isa ${isa} ${npu} ${companions} ${ARGN})
  if(CONFIG_EXECUTORCH_OPTIMIZE_SIZE)
    list(APPEND options --optimize size)
  endif()
  if(CONFIG_EXECUTORCH_INT8_IO)
    list(APPEND options --int8-io)
  endif()

  get_property(command GLOBAL PROPERTY RUSHLIGHT_COMMAND)
  cmake_path(GET program FILENAME name)
  set(files "${folder}/model.rs" "${folder}/model.bin" "${folder}/model.h")
  if(CONFIG_EXECUTORCH_SELF_TEST AND stem STREQUAL "model")
    list(APPEND options --self-test)
    list(APPEND files "${folder}/self_test.rs")
  endif()
  if(CONFIG_EXECUTORCH_LIVE AND stem STREQUAL "model")
    # The calling thread also takes a mutex, and reports its result.
    list(APPEND options --spare-stack=1024)
  endif()
  if(CONFIG_EXECUTORCH_UPDATE AND stem STREQUAL "model")
    rushlight_update_options(provision sources)
    list(APPEND options ${provision})
    list(APPEND data ${sources})
    list(APPEND files "${folder}/update.rs" "${folder}/update.h")
  endif()
  add_custom_command(
    OUTPUT ${files}
    COMMAND "${command}" bake "${program}" ${options} -o "${folder}"
    DEPENDS "${program}" "${command}" ${data}
    COMMENT "Baking ${name}"
    USES_TERMINAL VERBATIM
  )
  add_custom_target(rushlight_baked_${stem} DEPENDS ${files})
  add_dependencies(rushlight_baked_${stem} ${prerequisite})
  add_dependencies(rushlight_model rushlight_baked_${stem})
  set_property(GLOBAL APPEND PROPERTY RUSHLIGHT_BAKED_FILES ${files})
endfunction()

# Bakes `model`, which `setting` names, exporting it as `<stem>.pte` first if it needs that.
function(rushlight_export_and_bake stem model setting folder)
  cmake_parse_arguments(PARSE_ARGV 4 arg "" "" "EXPORT;BAKE")
  if(model MATCHES "\\.(py|pt2|pte|bpte)$")
    rushlight_find_file(model "${model}" ${setting})
  elseif(NOT model MATCHES "^(timm|torchvision)/")
    message(FATAL_ERROR
      "${setting} must name a .py, .pt2, .pte or .bpte file, timm/NAME or torchvision/NAME, not ${model}")
  endif()

  if(NOT model MATCHES "\\.b?pte$")
    set(program "${CMAKE_CURRENT_BINARY_DIR}/${stem}.pte")
    rushlight_export(rushlight_exported_${stem} "${model}" "${program}" ${arg_EXPORT})
    rushlight_bake(${stem} "${program}" rushlight_exported_${stem} "${folder}" ${arg_BAKE})
  elseif(arg_EXPORT)
    list(JOIN arg_EXPORT " " options)
    message(FATAL_ERROR "${setting} names ${model}, which is exported already. Remove its options: ${options}")
  else()
    rushlight_bake(${stem} "${model}" rushlight_command "${folder}" ${arg_BAKE})
  endif()
endfunction()

function(rushlight_add_default_model baked_dir)
  rushlight_text(model CONFIG_EXECUTORCH_MODEL)
  foreach(name "${CONFIG_EXECUTORCH_EXPORT_PYTHON_SCRIPT}" "${model}" "${ET_PTE_FILE_PATH}")
    if(NOT name STREQUAL "")
      set_property(GLOBAL PROPERTY RUSHLIGHT_MODEL_NAME "${name}")
    endif()
  endforeach()
  if(ET_PTE_FILE_PATH)
    if(NOT ET_PTE_FILE_PATH MATCHES "\\.b?pte$")
      message(FATAL_ERROR "ET_PTE_FILE_PATH must name a .pte or .bpte file, not ${ET_PTE_FILE_PATH}")
    endif()
    message(STATUS "Rushlight: ET_PTE_FILE_PATH is set, so the model is ${ET_PTE_FILE_PATH}")
    rushlight_export_and_bake(model "${ET_PTE_FILE_PATH}" ET_PTE_FILE_PATH "${baked_dir}")
  elseif(CONFIG_EXECUTORCH_EXPORT_PYTHON_SCRIPT STREQUAL "")
    set(calibration "")
    if(NOT model MATCHES "\\.b?pte$")
      rushlight_text(calibration CONFIG_EXECUTORCH_EXPORT_CALIBRATION_DATA)
      list(TRANSFORM calibration PREPEND --calibration-data=)
    endif()
    rushlight_export_and_bake(model "${model}" CONFIG_EXECUTORCH_MODEL "${baked_dir}" EXPORT ${calibration})
  elseif(model STREQUAL "")
    set(program "${CMAKE_CURRENT_BINARY_DIR}/model.pte")
    rushlight_export_with_script(rushlight_exported_model "${program}")
    rushlight_bake(model "${program}" rushlight_exported_model "${baked_dir}")
  else()
    message(FATAL_ERROR
      "CONFIG_EXECUTORCH_MODEL and CONFIG_EXECUTORCH_EXPORT_PYTHON_SCRIPT both give the model. Set one to \"\".")
  endif()
endfunction()

# Sets `output` to the models' names.
function(rushlight_add_named_models output baked_dir)
  set(option CONFIG_EXECUTORCH_MODELS)
  set(names "")
  rushlight_words(words ${option})
  foreach(word IN LISTS words)
    if(word MATCHES "^-" AND NOT names STREQUAL "")
      list(APPEND options_of_${name} "${word}")
    elseif(NOT word MATCHES "^([a-z][a-z0-9_]*)=(.+)$")
      message(FATAL_ERROR
        "${option} has \"${word}\". Write each model as name=model, with a name of lower-case letters, "
        "digits and underscores, and each of its options after it as --option=value.")
    elseif(CMAKE_MATCH_1 IN_LIST names)
      message(FATAL_ERROR "${option} uses the name ${CMAKE_MATCH_1} twice. Give each model its own.")
    else()
      set(name ${CMAKE_MATCH_1})
      set(model_of_${name} "${CMAKE_MATCH_2}")
      set(options_of_${name} "")
      list(APPEND names ${name})
    endif()
  endforeach()

  foreach(name IN LISTS names)
    # Rust has no module of the first three, and the last is the default model's.
    if(name MATCHES "^(crate|self|super|model)$")
      message(FATAL_ERROR "${option} uses the name ${name}, which is reserved. Choose another.")
    endif()
    rushlight_export_and_bake(${name} "${model_of_${name}}" ${option} "${baked_dir}/${name}"
      EXPORT ${options_of_${name}}
      BAKE --name ${name}
    )
  endforeach()
  list(LENGTH names count)
  if(CONFIG_EXECUTORCH_SHARED_ARENA AND count LESS 2)
    message(FATAL_ERROR
      "CONFIG_EXECUTORCH_SHARED_ARENA needs two models or more in ${option}. "
      "CONFIG_EXECUTORCH_MODEL keeps an arena of its own, so to share that one, give it a name there.")
  endif()
  rushlight_write_model_lists("${baked_dir}" "${names}")
  set(${output} "${names}" PARENT_SCOPE)
endfunction()

# Writes models.h and models.rs, from which src/named_arenas.c and rust/src/named.rs make the rest.
function(rushlight_write_model_lists baked_dir names)
  set(includes "")
  set(c_entries "")
  set(fast_entries "")
  set(rust_entries "")
  foreach(name IN LISTS names)
    list(FIND names ${name} index)
    string(TOUPPER ${name} upper)
    string(APPEND includes "#include <rushlight/${name}/model.h>\n")
    string(APPEND c_entries " X(${index}, RUSHLIGHT_${upper}_ARENA_BYTES)")
    string(APPEND fast_entries " X(${index}, RUSHLIGHT_${upper}_MODEL_FAST_SCRATCH_BYTES)")
    string(APPEND rust_entries " ${index} r#${name} \"${name}\",")
  endforeach()
  file(CONFIGURE OUTPUT "${baked_dir}/models.h" @ONLY CONTENT [[
/* Generated by Rushlight. */

@includes@
#define RUSHLIGHT_FOR_EACH_ARENA(X)@c_entries@
#define RUSHLIGHT_FOR_EACH_FAST_SCRATCH(X)@fast_entries@
]])
  file(CONFIGURE OUTPUT "${baked_dir}/models.rs" @ONLY CONTENT "named_models! {@rust_entries@ }\n")
  set_property(GLOBAL APPEND PROPERTY RUSHLIGHT_BAKED_FILES "${baked_dir}/models.rs")
endfunction()

# A header that an earlier configuration left must not stand in for a model that is gone.
function(rushlight_remove_stale_headers baked_dir)
  get_property(current GLOBAL PROPERTY RUSHLIGHT_BAKED_FILES)
  file(GLOB_RECURSE headers "${baked_dir}/model.h")
  foreach(header IN LISTS headers)
    if(NOT header IN_LIST current)
      file(REMOVE "${header}")
    endif()
  endforeach()
endfunction()

function(rushlight_add_models)
  set(include_dir "${CMAKE_CURRENT_BINARY_DIR}/baked")
  set(baked_dir "${include_dir}/rushlight")
  set(fits "${include_dir}/fits")
  file(MAKE_DIRECTORY "${baked_dir}")
  set_property(GLOBAL PROPERTY RUSHLIGHT_BAKED_DIR "${baked_dir}")
  add_custom_target(rushlight_model DEPENDS "${fits}")

  set(names "")
  if(CONFIG_EXECUTORCH_HAS_MODEL)
    rushlight_add_default_model("${baked_dir}")
  endif()
  if(CONFIG_EXECUTORCH_HAS_NAMED_MODELS)
    rushlight_add_named_models(names "${baked_dir}")
  endif()
  rushlight_remove_stale_headers("${baked_dir}")

  get_property(baked_files GLOBAL PROPERTY RUSHLIGHT_BAKED_FILES)
  rushlight_write_fit_check("${fits}.cmake" "${baked_dir}" "${names}")
  add_custom_command(
    OUTPUT "${fits}"
    COMMAND "${CMAKE_COMMAND}" -P "${fits}.cmake"
    COMMAND "${CMAKE_COMMAND}" -E touch "${fits}"
    DEPENDS "${fits}.cmake" ${baked_files}
    COMMENT "Checking that the models fit the board"
    VERBATIM
  )
  # Any source file may include the headers. Zephyr defines this target after the modules.
  cmake_language(DEFER DIRECTORY "${APPLICATION_SOURCE_DIR}"
    CALL add_dependencies zephyr_generated_headers rushlight_model
  )
  zephyr_include_directories("${include_dir}")
endfunction()
