# GCC before 13 does not know the MPS4's Cortex-M85, which runs code for the M55. Zephyr takes -mcpu from
# the first core whose variable is set. Kconfig and C code still see an M85.
zephyr_get(ZEPHYR_TOOLCHAIN_VARIANT)
zephyr_get(GNUARMEMB_TOOLCHAIN_PATH)
if(BOARD STREQUAL "mps4" AND ZEPHYR_TOOLCHAIN_VARIANT STREQUAL "gnuarmemb")
  execute_process(
    COMMAND "${GNUARMEMB_TOOLCHAIN_PATH}/bin/arm-none-eabi-gcc" -dumpversion
    OUTPUT_VARIABLE gcc_version OUTPUT_STRIP_TRAILING_WHITESPACE
  )
  if(gcc_version VERSION_LESS 13)
    message(STATUS "GCC ${gcc_version} does not know the Cortex-M85, so it compiles for the M55")
    set(CONFIG_CPU_CORTEX_M55 y)
  endif()
endif()
