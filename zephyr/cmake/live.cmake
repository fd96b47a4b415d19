# The link to the host, and the shell.
function(rushlight_add_live)
  get_property(model GLOBAL PROPERTY RUSHLIGHT_MODEL_NAME)
  cmake_path(GET model FILENAME name)
  # As escapes, so that it stays text.
  string(HEX "${name}" name)
  string(REGEX REPLACE "(..)" "\\\\x\\1" name "${name}")
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/live")
  file(CONFIGURE OUTPUT "${folder}/model_name.h" CONTENT "#define RUSHLIGHT_MODEL_NAME \"@name@\"\n" @ONLY)
  zephyr_library_include_directories("${folder}")

  zephyr_library_sources(src/live.c)
  zephyr_library_sources_ifdef(CONFIG_EXECUTORCH_LINK src/link.c)
  zephyr_library_sources_ifdef(CONFIG_EXECUTORCH_LINK_UART src/link_uart.c)
  zephyr_library_sources_ifdef(CONFIG_EXECUTORCH_LINK_RTT src/link_rtt.c)
  zephyr_library_sources_ifdef(CONFIG_EXECUTORCH_LINK_LOG src/link_log.c)
  zephyr_library_sources_ifdef(CONFIG_EXECUTORCH_SHELL src/shell.c)
endfunction()
