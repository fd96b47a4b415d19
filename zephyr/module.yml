name: rushlight
build:
  cmake: zephyr
  kconfig: zephyr/Kconfig
