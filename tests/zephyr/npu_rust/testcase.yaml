common:
  tags: rushlight
  timeout: 120
  platform_allow:
    - mps3/corstone300/an547
  harness: console
  harness_config:
    type: multi_line
    ordered: true
    regex:
      - "is SIMULATED"
      - "faults and counters: passed"
      - "both drivers start a job with the same registers: passed"
tests:
  rushlight.npu.rust.u55:
    slow: true
    extra_configs:
      - CONFIG_ETHOS_U55_128=y
  rushlight.npu.rust.u65:
    slow: true
    extra_configs:
      - CONFIG_ETHOS_U65_256=y
  rushlight.npu.rust.u85:
    extra_configs:
      - CONFIG_ETHOS_U85_256=y
