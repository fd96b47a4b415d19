if(NOT CONFIG_EXECUTORCH_ARM)
  return()
endif()

include(cmake/core.cmake)
include(cmake/cargo.cmake)
include(cmake/export.cmake)
include(cmake/firmware.cmake)
include(cmake/live.cmake)
include(cmake/model.cmake)
include(cmake/npu.cmake)
include(cmake/operators.cmake)
include(cmake/placement.cmake)
include(cmake/update.cmake)

zephyr_include_directories(include)

# Rust's objects mark the stack and GCC's do not, a mix that GNU ld warns of.
zephyr_ld_options(-Wl,-z,noexecstack)

zephyr_library_named(rushlight)
zephyr_library_sources(src/boot.c)
zephyr_library_sources_ifdef(CONFIG_EXECUTORCH_HAS_MODEL src/arena.c)
zephyr_library_sources_ifdef(CONFIG_EXECUTORCH_HAS_NAMED_MODELS src/named_arenas.c)
zephyr_library_sources_ifdef(CONFIG_EXECUTORCH_SELF_TEST src/self_test.c)
zephyr_library_sources_ifdef(CONFIG_EXECUTORCH_UPDATE src/update.c)

if(CONFIG_EXECUTORCH_LOAD AND NOT CONFIG_RUST_ALLOC)
  zephyr_library_sources(src/heap.c)
endif()

if(CONFIG_EXECUTORCH_ETHOS_U)
  rushlight_add_npu()
endif()

rushlight_add_command()
if(CONFIG_EXECUTORCH_BAKES)
  rushlight_add_models()
endif()
if(CONFIG_EXECUTORCH_LIVE)
  rushlight_add_live()
endif()
if(CONFIG_EXECUTORCH_LOAD)
  rushlight_select_operators()
endif()

rushlight_place_sections()

# An image holds one Rust static library: the application's if it has one, otherwise ours.
if(CONFIG_RUST)
  cmake_language(DEFER DIRECTORY ${APPLICATION_SOURCE_DIR} CALL rushlight_require_rust_application)
else()
  zephyr_library_sources(src/panic.c)
  rushlight_link_crate(rushlight "${CMAKE_CURRENT_SOURCE_DIR}/staticlib" rushlight_staticlib)
endif()
