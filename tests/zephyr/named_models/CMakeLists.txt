cmake_minimum_required(VERSION 3.20.0)

find_package(Zephyr REQUIRED HINTS $ENV{ZEPHYR_BASE})
project(rushlight_named_models)

set(digits "${ZEPHYR_RUSHLIGHT_MODULE_DIR}/models/digits")
set(generated "${ZEPHYR_BINARY_DIR}/include/generated")

target_sources(app PRIVATE main.c)
generate_inc_file_for_target(app "${digits}/images.bin" "${generated}/images.inc")
generate_inc_file_for_target(app "${digits}/labels.bin" "${generated}/labels.inc")
