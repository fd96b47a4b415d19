# Describes the configured core and kernels to the tools. Sets, in the caller:
#   core         the name that `rushlight export` and `rushlight bake` know it by
#   isa          helium, dsp or plain
#   rust_target  the target triple
#   rust_flags   flags for rustc
function(rushlight_describe_core)
  if(CONFIG_ARMV6_M_ARMV8_M_BASELINE)
    set(core cortex-m0plus)
  elseif(CONFIG_CPU_CORTEX_M3)
    set(core cortex-m3)
  elseif(CONFIG_CPU_CORTEX_M7 AND CONFIG_CPU_HAS_FPU_DOUBLE_PRECISION)
    set(core cortex-m7)
  elseif(CONFIG_CPU_CORTEX_M4 OR CONFIG_CPU_CORTEX_M7)
    set(core cortex-m4)
  elseif(CONFIG_ARMV8_1_M_MVEF AND CONFIG_FPU)
    set(core cortex-m55)
  elseif(CONFIG_ARMV8_M_MAINLINE)
    set(core cortex-m33)
  else()
    message(FATAL_ERROR "Rushlight does not know the core of ${CONFIG_SOC}.")
  endif()

  # The standalone runner is built from the same table.
  file(READ "${ZEPHYR_RUSHLIGHT_MODULE_DIR}/boards/cores.json" cores)
  string(JSON architecture GET "${cores}" ${core} architecture)
  string(JSON cpu GET "${cores}" ${core} cpu)
  if(CONFIG_CPU_CORTEX_M23)
    set(architecture thumbv8m.base)
  endif()

  if(CONFIG_EXECUTORCH_KERNELS_HELIUM)
    set(isa helium)
  elseif(CONFIG_EXECUTORCH_KERNELS_DSP)
    set(isa dsp)
  else()
    set(isa plain)
  endif()

  if(CONFIG_FP_HARDABI)
    set(abi eabihf)
  else()
    set(abi eabi)
  endif()

  # To LLVM a named core has all its optional extensions, so only such a core is named.
  if(CONFIG_FPU AND (architecture STREQUAL "thumbv7em" OR CONFIG_ARMV8_M_DSP))
    set(rust_flags -Ctarget-cpu=${cpu})
  elseif(CONFIG_ARMV8_M_DSP)
    set(rust_flags -Ctarget-feature=+dsp)
  else()
    set(rust_flags "")
  endif()

  set(core ${core} PARENT_SCOPE)
  set(isa ${isa} PARENT_SCOPE)
  set(rust_target ${architecture}-none-${abi} PARENT_SCOPE)
  set(rust_flags "${rust_flags}" PARENT_SCOPE)
endfunction()
