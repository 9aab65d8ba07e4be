/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* Offers an emulated torus as the driver "emu", whose option is its path. */

#include "emu.h"

#include <errno.h>
#include <string.h>


static int torus_emu_driver_attach(torus_nic_fabric_t *fabric,
                                   const char *options)
{
    const torus_shape_t *shape;
    torus_emu_t *emu;
    int error;

    if (options[0] == '\0') {
        fabric->problem = "emu needs the torus of 'torusctl run --emulate'";
        return -EINVAL;
    }

    error = torus_emu_attach(options, &emu);
    if (error != 0) {
        return error;
    }

    shape = torus_emu_shape(emu);
    memcpy(fabric->side, shape->side, shape->ndims * sizeof(*fabric->side));
    fabric->id    = torus_emu_id(emu);
    fabric->node  = TORUS_NIC_ANY_NODE;
    fabric->state = emu;
    return 0;
}

static int torus_emu_driver_open(const torus_nic_fabric_t *fabric,
                                 unsigned node, torus_nic_t **nic_p)
{
    return torus_emu_nic_open(fabric->state, node, nic_p);
}

static void torus_emu_driver_detach(torus_nic_fabric_t *fabric)
{
    torus_emu_detach(fabric->state);
}

static unsigned torus_emu_driver_next_node(const torus_nic_fabric_t *fabric)
{
    return torus_emu_next_node(fabric->state);
}

const torus_nic_driver_t torus_emu_driver = {
        .version   = TORUS_NIC_VERSION,
        .attach    = torus_emu_driver_attach,
        .open      = torus_emu_driver_open,
        .detach    = torus_emu_driver_detach,
        .next_node = torus_emu_driver_next_node,
};
