tests:
  rushlight.rust.outside:
    tags:
      - rushlight
      - outside
    timeout: 60
    platform_allow:
      - mps3/corstone300/an547
    harness: console
    harness_config:
      type: multi_line
      ordered: true
      regex:
        - "baked with int8 tensors: passed"
        - "loaded with float tensors: passed"
        - "a truncated file: the file is truncated"
