common:
  tags: rushlight
  timeout: 300
  platform_allow:
    - mps3/corstone300/an547
tests:
  rushlight.npu.u55:
    extra_configs:
      - CONFIG_ETHOS_U55_128=y
  rushlight.npu.u65:
    extra_args: EXTRA_CONF_FILE=loaded.conf
    extra_configs:
      - CONFIG_ETHOS_U65_256=y
  rushlight.npu.u85:
    extra_configs:
      - CONFIG_ETHOS_U85_256=y
