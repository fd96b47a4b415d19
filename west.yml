manifest:
  version: "0.13"

  self:
    path: rushlight

  remotes:
    - name: zephyrproject-rtos
      url-base: https://github.com/zephyrproject-rtos

  defaults:
    remote: zephyrproject-rtos

  projects:
    - name: zephyr
      revision: v4.3.0
      clone-depth: 1
      import:
        name-allowlist:
          - cmsis_6
          - hal_ethos_u
          - segger

    # Listed here because Zephyr's manifest leaves it out by default.
    - name: zephyr-lang-rust
      revision: ab3e546232bfa2f4e16d6c5156b9d9500885b4e8
      path: modules/lang/rust
