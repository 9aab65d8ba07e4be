/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* Offers the cabled torus that "torusctl up" joined as the driver "udp". */

#include "udp.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>


typedef struct {
    torus_membership_t membership;
    bool use_frames;
} torus_udp_fabric_t;


static int torus_udp_driver_attach(torus_nic_fabric_t *fabric,
                                   const char *options)
{
    torus_udp_fabric_t state             = {.use_frames = options[0] == '\0'};
    const torus_membership_t *membership = &state.membership;
    int error;

    if (!state.use_frames && (strcmp(options, "no-frames") != 0)) {
        fabric->problem = "udp's only option is no-frames";
        return -EINVAL;
    }

    error = torus_membership_read(&state.membership);
    if (error != 0) {
        fabric->problem = (error == -ENOENT) ? "'torusctl up' has not run here"
                                             : NULL;
        return error;
    }

    fabric->state = malloc(sizeof(state));
    if (fabric->state == NULL) {
        return -ENOMEM;
    }

    memcpy(fabric->state, &state, sizeof(state));
    memcpy(fabric->side, membership->shape.side,
           membership->shape.ndims * sizeof(*fabric->side));
    fabric->id   = membership->fabric_id;
    fabric->node = (int)membership->node;
    return 0;
}

static int torus_udp_driver_open(const torus_nic_fabric_t *fabric,
                                 unsigned node, torus_nic_t **nic_p)
{
    const torus_udp_fabric_t *state = fabric->state;

    return torus_udp_open(&state->membership, state->use_frames, nic_p);
}

static void torus_udp_driver_detach(torus_nic_fabric_t *fabric)
{
    free(fabric->state);
}

const torus_nic_driver_t torus_udp_driver = {
        .version = TORUS_NIC_VERSION,
        .attach  = torus_udp_driver_attach,
        .open    = torus_udp_driver_open,
        .detach  = torus_udp_driver_detach,
};
