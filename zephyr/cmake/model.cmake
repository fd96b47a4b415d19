# Turns CONFIG_EXECUTORCH_MODEL into model.rs, model.bin and <rushlight/model.h>.

# Adds `target`, which exports the .py file `model` for the board's core as the .pte file `program`.
function(rushlight_export target model program)
  rushlight_describe_core()
  get_property(command GLOBAL PROPERTY RUSHLIGHT_COMMAND)
  cmake_path(GET model FILENAME name)
  add_custom_command(
    OUTPUT "${program}"
    COMMAND "${command}" export "${model}" --target ${core} -o "${program}" --depfile "${program}.d"
    DEPENDS "${model}"
    DEPFILE "${program}.d"
    COMMENT "Exporting ${name} for ${core}"
    USES_TERMINAL VERBATIM
  )
  add_custom_target(${target} DEPENDS "${program}")
  add_dependencies(${target} rushlight_command)
endfunction()

function(rushlight_add_model)
  string(CONFIGURE "${CONFIG_EXECUTORCH_MODEL}" model)
  cmake_path(ABSOLUTE_PATH model BASE_DIRECTORY "${APPLICATION_SOURCE_DIR}" NORMALIZE)
  cmake_path(GET model FILENAME name)
  if(NOT name MATCHES "\\.(py|pte)$")
    message(FATAL_ERROR "CONFIG_EXECUTORCH_MODEL must name a .py or a .pte file, not ${model}")
  elseif(NOT EXISTS "${model}")
    message(FATAL_ERROR "CONFIG_EXECUTORCH_MODEL names ${model}, which does not exist.")
  endif()

  rushlight_describe_core()
  get_property(command GLOBAL PROPERTY RUSHLIGHT_COMMAND)

  if(name MATCHES "\\.py$")
    set(program "${CMAKE_CURRENT_BINARY_DIR}/model.pte")
    rushlight_export(rushlight_program "${model}" "${program}")
    set(prerequisite rushlight_program)
  else()
    set(program "${model}")
    set(prerequisite rushlight_command)
  endif()

  set(options --core ${core} --isa ${isa})
  if(CONFIG_EXECUTORCH_OPTIMIZE_SIZE)
    list(APPEND options --optimize size)
  endif()
  if(CONFIG_EXECUTORCH_INT8_IO)
    list(APPEND options --int8-io)
  endif()

  set(include_dir "${CMAKE_CURRENT_BINARY_DIR}/baked")
  set(baked_dir "${include_dir}/rushlight")
  set(baked_files "${baked_dir}/model.rs" "${baked_dir}/model.bin" "${baked_dir}/model.h")
  file(MAKE_DIRECTORY "${baked_dir}")
  add_custom_command(
    OUTPUT ${baked_files}
    COMMAND "${command}" bake "${program}" ${options} -o "${baked_dir}"
    DEPENDS "${program}" "${command}"
    COMMENT "Baking ${name}"
    USES_TERMINAL VERBATIM
  )
  add_custom_target(rushlight_model DEPENDS ${baked_files})
  add_dependencies(rushlight_model ${prerequisite})
  # Any source file may include the header. Zephyr defines this target after the modules.
  cmake_language(DEFER DIRECTORY "${APPLICATION_SOURCE_DIR}"
    CALL add_dependencies zephyr_generated_headers rushlight_model
  )
  zephyr_include_directories("${include_dir}")

  set_property(GLOBAL PROPERTY RUSHLIGHT_BAKED_DIR "${baked_dir}")
  set_property(GLOBAL PROPERTY RUSHLIGHT_BAKED_FILES ${baked_files})
endfunction()
