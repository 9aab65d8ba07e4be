/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* Spoiled copies of remote keys, used on their owner through the local device,
 * where a key may also be mapped or read through the kernel. */

#include "rank.h"

#include <unistd.h>


int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_input_t input      = {data, size};
    const fuzz_rank_t *rank = fuzz_rank_open(NULL);
    uct_torus_packed_rkey_t key;

    fuzz_rank_connect(&rank->address);
    while (input.left > 0) {
        key = rank->keys[fuzz_byte(&input) % FUZZ_REGION_LAST];
        key.extent.address += fuzz_slip(&input);
        key.extent.length += fuzz_slip(&input);
        fuzz_spoil(&input, &key, sizeof(key));

        /* This process or none, and never another program */
        key.pid = (key.pid == getpid()) ? key.pid : -1;
        fuzz_rank_use_key(&key);
        for (unsigned acts = fuzz_byte(&input) % 16; acts > 0; --acts) {
            fuzz_rank_act(&input);
        }
    }

    fuzz_rank_close();
    return 0;
}
