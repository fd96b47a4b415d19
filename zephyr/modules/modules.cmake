# Zephyr includes this before Kconfig, which has no other way to learn of a CMake variable.

zephyr_get(ET_PTE_FILE_PATH SYSBUILD LOCAL)
if(ET_PTE_FILE_PATH)
  set(rushlight_has_pte_file y)
else()
  set(rushlight_has_pte_file n)
endif()
file(CONFIGURE OUTPUT "${KCONFIG_BINARY_DIR}/Kconfig.rushlight"
  CONTENT "config EXECUTORCH_HAS_PTE_FILE_PATH\n\tdef_bool @rushlight_has_pte_file@\n" @ONLY
)

# Zephyr caches Kconfig's NPU for Arm's driver, which would then be built for the old one after a change.
if(RUSHLIGHT_HAS_USED_NPU)
  unset(ETHOSU_TARGET_NPU_CONFIG CACHE)
endif()
