# Builds and links the image's Rust static library.

# Builds the application's `rustapp` crate with Rushlight in it. It takes the place of
# zephyr-lang-rust's rust_cargo_application(), which cannot pass a core or features to Cargo.
#
#   rushlight_cargo_application([DIRECTORY <folder of Cargo.toml>])
function(rushlight_cargo_application)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" DIRECTORY "")
  if(NOT CONFIG_RUST)
    message(FATAL_ERROR
      "rushlight_cargo_application() needs CONFIG_RUST=y, and zephyr-lang-rust in the workspace.")
  endif()
  set_ifndef(arg_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  cmake_path(ABSOLUTE_PATH arg_DIRECTORY NORMALIZE)

  set(patches "")
  rushlight_patch_crate(patches rushlight-zephyr "${ZEPHYR_RUSHLIGHT_MODULE_DIR}/zephyr/rust")
  foreach(crate zephyr zephyr-build zephyr-sys)
    rushlight_patch_crate(patches ${crate} "${RUST_MODULE_DIR}/${crate}")
  endforeach()

  # The zephyr crates do not notice that .config or the devicetree changed, only that these
  # variables did, so the variables carry a digest of both.
  file(MD5 "${DOTCONFIG}" kconfig_digest)
  file(MD5 "${ZEPHYR_DTS}" devicetree_digest)
  string(MD5 digest "${CMAKE_BINARY_DIR} ${kconfig_digest} ${devicetree_digest}")
  set(dotconfig "${CMAKE_BINARY_DIR}/rust/${digest}.config")
  configure_file("${DOTCONFIG}" "${dotconfig}" COPYONLY)

  # GCC's arm_acle.h does not compile with the clang that bindgen uses.
  set(clang_arguments "-D_GCC_ARM_ACLE_H -DRUSHLIGHT_DIGEST=${digest} $ENV{BINDGEN_EXTRA_CLANG_ARGS}")
  list(JOIN DT_AUGMENTS " " augments)
  rushlight_describe_core()

  set(wrapper "${CMAKE_BINARY_DIR}/rust/wrapper.c")
  rushlight_link_crate(app "${arg_DIRECTORY}" rustapp
    ARGUMENTS ${patches}
    BYPRODUCTS "${wrapper}"
    ENVIRONMENT
      "BINDGEN_EXTRA_CLANG_ARGS_${rust_target}=${clang_arguments}"
      "BINARY_DIR_INCLUDE_GENERATED=${BINARY_DIR_INCLUDE_GENERATED}"
      "BUILD_DIR=${CMAKE_BINARY_DIR}"
      "DOTCONFIG=${dotconfig}"
      "DT_AUGMENTS=${augments}"
      "INCLUDE_DEFINES=$<JOIN:$<TARGET_PROPERTY:zephyr_interface,INTERFACE_COMPILE_DEFINITIONS>, >"
      "INCLUDE_DIRS=$<JOIN:$<TARGET_PROPERTY:zephyr_interface,INTERFACE_INCLUDE_DIRECTORIES>, >"
      "WRAPPER_FILE=${wrapper}"
      "ZEPHYR_BASE=${ZEPHYR_BASE}"
      "ZEPHYR_DTS=${ZEPHYR_DTS}"
  )
  target_sources(app PRIVATE "${RUST_MODULE_DIR}/main.c" "${wrapper}")
endfunction()

function(rushlight_require_rust_application)
  if(NOT TARGET rushlight_firmware)
    message(FATAL_ERROR
      "With CONFIG_RUST and CONFIG_EXECUTORCH_ARM, the application's CMakeLists.txt must call "
      "rushlight_cargo_application() in place of rust_cargo_application().")
  endif()
endfunction()

# Builds the static library `name` from the crate in `directory`, which depends on
# rushlight-zephyr, and links it after the CMake library `library`. The target `clippy` lints it.
function(rushlight_link_crate library directory name)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "ARGUMENTS;BYPRODUCTS;ENVIRONMENT")
  rushlight_describe_core()
  rushlight_cargo_features(features)
  rushlight_cargo_profile(profile_arguments profile_folder)
  get_property(baked_dir GLOBAL PROPERTY RUSHLIGHT_BAKED_DIR)
  get_property(baked_files GLOBAL PROPERTY RUSHLIGHT_BAKED_FILES)
  get_property(operators GLOBAL PROPERTY RUSHLIGHT_OPERATORS)

  set(target_dir "${CMAKE_BINARY_DIR}/rust/target")
  # Builds that name the same folder here share Cargo's work, and each still gets its own archive.
  zephyr_get(RUSHLIGHT_CARGO_BUILD_DIR)
  if(RUSHLIGHT_CARGO_BUILD_DIR)
    list(APPEND arg_ENVIRONMENT "CARGO_BUILD_BUILD_DIR=${RUSHLIGHT_CARGO_BUILD_DIR}")
  endif()
  if(CONFIG_EXECUTORCH_ETHOS_U)
    list(APPEND arg_ENVIRONMENT
      "RUSHLIGHT_NPU=${CONFIG_ETHOS_U_NPU_NAME}" "RUSHLIGHT_MEMORY_MODE=${CONFIG_EXECUTORCH_ETHOS_U_MEMORY_MODE_NAME}"
    )
  endif()
  # RUSTFLAGS would replace the flags that choose the core.
  set(cargo
    "${CMAKE_COMMAND}" -E env --unset=RUSTFLAGS "RUSHLIGHT_BAKED_DIR=${baked_dir}" "RUSHLIGHT_OPERATORS=${operators}"
    ${arg_ENVIRONMENT} "${CARGO}"
  )
  set(arguments
    --target ${rust_target} --target-dir "${target_dir}" ${features} ${profile_arguments} ${arg_ARGUMENTS}
  )
  foreach(flag IN LISTS rust_flags)
    list(APPEND arguments --config "target.'cfg(all())'.rustflags=['${flag}']")
  endforeach()

  set(comment "Building ${name} for ${core} with ${isa} kernels")
  if(CONFIG_EXECUTORCH_ETHOS_U_SIMULATED)
    string(APPEND comment " and a simulated ${CONFIG_ETHOS_U_NPU_NAME}")
  endif()
  set(archive "${target_dir}/${rust_target}/${profile_folder}/lib${name}.a")
  rushlight_add_cargo_target(rushlight_firmware "${archive}"
    COMMAND ${cargo} build ${arguments}
    DIRECTORY "${directory}"
    DEPENDS ${baked_files} ${operators}
    BYPRODUCTS ${arg_BYPRODUCTS}
    COMMENT "${comment}"
  )
  add_custom_target(clippy
    COMMAND ${cargo} clippy --workspace ${arguments} -- -D warnings -D clippy::undocumented_unsafe_blocks
    WORKING_DIRECTORY "${directory}"
    COMMENT "Linting ${name}"
    USES_TERMINAL VERBATIM
  )
  add_dependencies(rushlight_firmware zephyr_generated_headers)
  add_dependencies(clippy zephyr_generated_headers)
  add_dependencies(${library} rushlight_firmware)
  # Both define the compiler's support routines. The toolchain's come first, as without Rust.
  target_link_libraries(${library} PUBLIC $<TARGET_PROPERTY:linker,rt_library> "${archive}")
endfunction()

function(rushlight_cargo_features output)
  rushlight_describe_core()
  set(features "")
  if(NOT isa STREQUAL "plain")
    list(APPEND features ${isa})
  endif()
  if(CONFIG_EXECUTORCH_HAS_MODEL)
    list(APPEND features model)
  endif()
  if(CONFIG_EXECUTORCH_SHARED_ARENA)
    list(APPEND features shared-arena)
  elseif(CONFIG_EXECUTORCH_HAS_NAMED_MODELS)
    list(APPEND features named-models)
  endif()
  if(CONFIG_EXECUTORCH_LOAD)
    list(APPEND features load)
    if(NOT CONFIG_RUST_ALLOC)
      list(APPEND features heap)
    endif()
  endif()
  if(CONFIG_EXECUTORCH_ETHOS_U_SIMULATED)
    list(APPEND features simulated-npu)
  elseif(CONFIG_EXECUTORCH_ETHOS_U)
    list(APPEND features ethos-u)
  endif()
  foreach(option LINK LINK_INPUTS LINK_PROFILE SHELL SELF_TEST UPDATE)
    if(CONFIG_EXECUTORCH_${option})
      string(TOLOWER ${option} feature)
      string(REPLACE _ - feature ${feature})
      list(APPEND features ${feature})
    endif()
  endforeach()
  list(TRANSFORM features PREPEND --features=rushlight-zephyr/)
  set(${output} "${features}" PARENT_SCOPE)
endfunction()

# The release settings are those that the benchmarks are built with. CONFIG_DEBUG makes the
# application's own code debuggable, and leaves inference optimised.
function(rushlight_cargo_profile arguments folder)
  if(CONFIG_EXECUTORCH_OPTIMIZE_SIZE)
    set(level "opt-level='s'")
  else()
    set(level "opt-level=3")
  endif()

  if(CONFIG_DEBUG AND CONFIG_RUST)
    set(profile dev)
    set(${folder} debug PARENT_SCOPE)
    set(settings "")
    set(packages rushlight rushlight-kernels rushlight-zephyr)
    if(CONFIG_EXECUTORCH_ETHOS_U_SIMULATED)
      list(APPEND packages rushlight-ethosu rushlight-ethosu-sim)
    endif()
    if(CONFIG_EXECUTORCH_LIVE)
      list(APPEND packages rushlight-link rushlight-wire)
    endif()
    if(CONFIG_EXECUTORCH_UPDATE)
      list(APPEND packages curve25519-dalek ed25519-dalek rushlight-update sha2)
    endif()
    foreach(package IN LISTS packages)
      list(APPEND settings package.${package}.${level} package.${package}.debug-assertions=false)
    endforeach()
  else()
    set(profile release)
    set(${folder} release PARENT_SCOPE)
    set(settings ${level} "lto='fat'" codegen-units=1)
  endif()
  list(TRANSFORM settings PREPEND --config=profile.${profile}.)
  set(${arguments} --profile=${profile} ${settings} PARENT_SCOPE)
endfunction()
