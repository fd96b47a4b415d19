/* A model can fit by itself and not beside the rest of the image. The linker would name no remedy. */
ASSERT(_image_ram_end <= ORIGIN(RAM) + LENGTH(RAM),
       "Rushlight: the model and the application are too big for the RAM together. Move the arena with CONFIG_EXECUTORCH_ARENA_REGION, shrink the tensors with CONFIG_EXECUTORCH_INT8_IO=y, drop the link's copy of them with CONFIG_EXECUTORCH_LINK_INPUTS=n, or use a smaller model.")
#ifdef CONFIG_XIP
ASSERT(LOADADDR(.last_section) + SIZEOF(.last_section) <= ORIGIN(FLASH) + LENGTH(FLASH),
       "Rushlight: the model and the application are too big for the flash together. Move the weights with CONFIG_EXECUTORCH_WEIGHTS_REGION and CONFIG_EXECUTORCH_WEIGHTS_IN_PLACE=y, or use a smaller model.")
#endif
