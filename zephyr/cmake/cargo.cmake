# Runs Cargo from the build.

find_program(CARGO cargo HINTS ENV CARGO_HOME "$ENV{HOME}/.cargo" PATH_SUFFIXES bin)
if(NOT CARGO)
  message(FATAL_ERROR "CONFIG_EXECUTORCH_ARM needs Cargo. Install Rust from https://rustup.rs.")
endif()

# Makes `target` run COMMAND, a `cargo build` in DIRECTORY, when `artifact` is out of date.
#
# Cargo lists an artifact's sources in a depfile beside it. That leaves out manifests.
function(rushlight_add_cargo_target target artifact)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "DIRECTORY;COMMENT" "COMMAND;DEPENDS;BYPRODUCTS")
  set(root "${ZEPHYR_RUSHLIGHT_MODULE_DIR}")
  file(GLOB manifests
    "${root}/Cargo.toml" "${root}/crates/*/Cargo.toml" "${root}/zephyr/*/Cargo.toml"
    "${arg_DIRECTORY}/Cargo.toml" "${arg_DIRECTORY}/Cargo.lock" "${arg_DIRECTORY}/.cargo/config.toml"
  )
  cmake_path(REPLACE_EXTENSION artifact LAST_ONLY .d OUTPUT_VARIABLE depfile)
  add_custom_command(
    OUTPUT "${artifact}"
    BYPRODUCTS ${arg_BYPRODUCTS}
    COMMAND ${arg_COMMAND}
    DEPENDS ${manifests} ${arg_DEPENDS}
    DEPFILE "${depfile}"
    WORKING_DIRECTORY "${arg_DIRECTORY}"
    COMMENT "${arg_COMMENT}"
    USES_TERMINAL VERBATIM
  )
  add_custom_target(${target} DEPENDS "${artifact}")
endfunction()

# Adds the target `rushlight_command`, which provides the file that the global property
# RUSHLIGHT_COMMAND names.
function(rushlight_add_command)
  zephyr_get(RUSHLIGHT_COMMAND)
  if(RUSHLIGHT_COMMAND)
    add_custom_target(rushlight_command)
    set_property(GLOBAL PROPERTY RUSHLIGHT_COMMAND "${RUSHLIGHT_COMMAND}")
    return()
  endif()

  zephyr_get(RUSHLIGHT_CACHE)
  set_ifndef(RUSHLIGHT_CACHE "$ENV{HOME}/.cache/rushlight")
  # One folder for each checkout: Cargo takes two copies of a workspace for the same one.
  string(MD5 checkout "${ZEPHYR_RUSHLIGHT_MODULE_DIR}")
  cmake_path(ABSOLUTE_PATH RUSHLIGHT_CACHE BASE_DIRECTORY "${APPLICATION_SOURCE_DIR}" NORMALIZE)
  cmake_path(APPEND RUSHLIGHT_CACHE command ${checkout} OUTPUT_VARIABLE target_dir)
  set(command "${target_dir}/release/rushlight${CMAKE_HOST_EXECUTABLE_SUFFIX}")
  rushlight_add_cargo_target(rushlight_command "${command}"
    COMMAND "${CARGO}" build --release --package rushlight-cli --target-dir "${target_dir}"
    DIRECTORY "${ZEPHYR_RUSHLIGHT_MODULE_DIR}"
    COMMENT "Building the rushlight command"
  )
  set_property(GLOBAL PROPERTY RUSHLIGHT_COMMAND "${command}")
endfunction()

# Appends to `list` the arguments that make Cargo take `crate` from `directory`.
function(rushlight_patch_crate list crate directory)
  string(REGEX REPLACE "([\\\"])" "\\\\\\1" quoted "${directory}")
  set(${list} ${${list}} --config "patch.crates-io.${crate}.path=\"${quoted}\"" PARENT_SCOPE)
endfunction()
