common:
  tags: rushlight
  timeout: 60
  platform_allow:
    - mps3/corstone300/an547
tests:
  rushlight.c.baked: {}
  rushlight.c.tuned:
    extra_args: EXTRA_CONF_FILE=tuned.conf
  rushlight.c.loaded:
    extra_args: EXTRA_CONF_FILE=loaded.conf
