tests:
  rushlight.c.features:
    tags: rushlight
    timeout: 60
    platform_allow:
      - mps3/corstone300/an547
