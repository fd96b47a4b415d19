# Passes the key, the slots and the spare room of a firmware that takes updates to the bake.

# Sets `output` to the size of the smaller slot.
function(rushlight_slot_bytes output)
  foreach(label rushlight_slot0_partition rushlight_slot1_partition)
    dt_nodelabel(partition NODELABEL ${label})
    if(NOT DEFINED partition)
      message(FATAL_ERROR
        "CONFIG_EXECUTORCH_UPDATE needs a fixed partition labelled ${label} in the devicetree. "
        "docs/updates.md has an overlay.")
    endif()
    dt_reg_size(size PATH ${partition})
    math(EXPR size "${size}")
    if(NOT DEFINED least OR size LESS least)
      set(least ${size})
    endif()
  endforeach()
  set(${output} ${least} PARENT_SCOPE)
endfunction()

# Sets `output` to options of `rushlight bake`, and `files` to those that they name.
function(rushlight_update_options output files)
  rushlight_text(key CONFIG_EXECUTORCH_UPDATE_KEY)
  if(key STREQUAL "")
    message(FATAL_ERROR
      "CONFIG_EXECUTORCH_UPDATE needs your public key in CONFIG_EXECUTORCH_UPDATE_KEY. Make a pair with "
      "`openssl genpkey -algorithm ed25519 -out private.pem` and `openssl pkey -in private.pem -pubout -out public.pem`.")
  endif()
  rushlight_find_file(key "${key}" CONFIG_EXECUTORCH_UPDATE_KEY)
  rushlight_listed_files(models CONFIG_EXECUTORCH_UPDATE_MODELS)
  set(${files} "${key}" ${models} PARENT_SCOPE)

  rushlight_slot_bytes(slot_bytes)
  list(TRANSFORM models PREPEND --update-model=)
  set(options
    "--update-key=${key}" --slot-bytes=${slot_bytes} --model-version=${CONFIG_EXECUTORCH_MODEL_VERSION} ${models}
    --spare-arena=${CONFIG_EXECUTORCH_UPDATE_SPARE_ARENA_BYTES} --spare-state=${CONFIG_EXECUTORCH_UPDATE_SPARE_STATE_BYTES}
  )
  if(CONFIG_EXECUTORCH_UPDATE_INT8_KERNELS)
    list(APPEND options --int8-kernels)
  endif()
  if(CONFIG_EXECUTORCH_ETHOS_U_FAST_SCRATCH_BYTES)
    list(APPEND options --fast-scratch=${CONFIG_EXECUTORCH_ETHOS_U_FAST_SCRATCH_BYTES})
  endif()
  set(${output} "${options}" PARENT_SCOPE)
endfunction()
