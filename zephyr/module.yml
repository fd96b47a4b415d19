name: rushlight
build:
  cmake: zephyr
  kconfig: zephyr/Kconfig
  settings:
    module_ext_root: zephyr
