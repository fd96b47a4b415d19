# The sample application. The module's own build is zephyr/CMakeLists.txt.

cmake_minimum_required(VERSION 3.20.0)

# A checkout outside the west workspace is not found as a module.
list(APPEND EXTRA_ZEPHYR_MODULES "${CMAKE_CURRENT_SOURCE_DIR}")
set(ZEPHYR_BOARD_ALIASES "${CMAKE_CURRENT_SOURCE_DIR}/boards/aliases.cmake")

# Set-up installs the distribution's compiler, not the Zephyr SDK that Zephyr would look for.
if(NOT DEFINED ZEPHYR_TOOLCHAIN_VARIANT AND NOT DEFINED ENV{ZEPHYR_TOOLCHAIN_VARIANT}
   AND NOT DEFINED ZEPHYR_SDK_INSTALL_DIR AND NOT DEFINED ENV{ZEPHYR_SDK_INSTALL_DIR})
  find_program(ARM_GCC arm-none-eabi-gcc)
  if(ARM_GCC)
    get_filename_component(prefix "${ARM_GCC}/../.." ABSOLUTE)
    set(ZEPHYR_TOOLCHAIN_VARIANT gnuarmemb CACHE STRING "Zephyr toolchain variant")
    set(GNUARMEMB_TOOLCHAIN_PATH "${prefix}" CACHE PATH "Where the GNU Arm toolchain is installed")
  endif()
endif()

find_package(Zephyr 4.3 REQUIRED HINTS $ENV{ZEPHYR_BASE})
project(rushlight_sample)

rushlight_cargo_application(DIRECTORY app)
zephyr_linker_sources(SECTIONS app/defmt.ld)
