cmake_minimum_required(VERSION 3.20.0)

find_package(Zephyr REQUIRED HINTS $ENV{ZEPHYR_BASE})
project(rushlight_c_app)

set(models "${ZEPHYR_RUSHLIGHT_MODULE_DIR}/models")
set(generated "${ZEPHYR_BINARY_DIR}/include/generated")

target_sources(app PRIVATE src/digits.c)
generate_inc_file_for_target(app "${models}/digits/images.bin" "${generated}/images.inc")
generate_inc_file_for_target(app "${models}/digits/labels.bin" "${generated}/labels.inc")

target_sources_ifdef(CONFIG_EXECUTORCH_HAS_MODEL app PRIVATE src/baked.c)
if(CONFIG_EXECUTORCH_CODE_REGION)
  target_sources(app PRIVATE src/placed.c)
endif()

if(CONFIG_EXECUTORCH_LOAD)
  set(program "${CMAKE_CURRENT_BINARY_DIR}/digits.pte")
  rushlight_export(digits_program "${models}/digits.py" "${program}")
  generate_inc_file_for_target(app "${program}" "${generated}/program.inc")
  target_sources(app PRIVATE src/loaded.c)
endif()
