/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* Spoiled copies of an interface's own address: each is refused, works, or
 * makes an endpoint that fails. */

#include "rank.h"

#include <nic/emu/emu.h>


static const char *fuzz_emulated_nic(void)
{
    static char setting[PATH_MAX];
    static torus_emu_t *emu;
    torus_emu_params_t params = {0};
    char error[TORUS_EMU_ERROR_MAX];

    if (emu == NULL) {
        torus_shape_parse("3x3", &params.shape);
        fuzz_require(torus_emu_create(&params, &emu, error) == 0, error);
        snprintf(setting, sizeof(setting), "emu:%s", torus_emu_path(emu));
    }

    return setting;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_input_t input      = {data, size};
    bool local              = (fuzz_byte(&input) % 2) && fuzz_is_isolated();
    const fuzz_rank_t *rank = fuzz_rank_open(local ? NULL
                                                   : fuzz_emulated_nic());
    fuzz_address_t address;

    fuzz_rank_use_key(&rank->keys[FUZZ_REGION_OPEN]);
    while (input.left > 0) {
        address = rank->address;
        fuzz_spoil(&input, &address, sizeof(address));
        fuzz_rank_connect(&address);
        for (unsigned acts = fuzz_byte(&input) % 16; acts > 0; --acts) {
            fuzz_rank_act(&input);
        }
    }

    fuzz_rank_close();
    return 0;
}
