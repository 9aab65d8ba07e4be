/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_node.h"

#include <ucs/sys/sys.h>

#include <pthread.h>
#include <strings.h>

/* Tells our data from other transports' on a worker: "torS". */
#define UCT_TORUS_SEAT_KEY 0x746f7253u


static const char *uct_torus_rank_variables[] = {"OMPI_COMM_WORLD_RANK",
                                                 "PMIX_RANK", "PMI_RANK",
                                                 "SLURM_PROCID"};

static struct {
    pthread_mutex_t mutex;
    uint64_t torus_id;
    unsigned index;
} uct_torus_drawn = {.mutex = PTHREAD_MUTEX_INITIALIZER};


/* With no launcher, a process takes the next node, and keeps it. */
static unsigned uct_torus_node_draw(torus_emu_t *emu)
{
    unsigned index;

    pthread_mutex_lock(&uct_torus_drawn.mutex);
    if (uct_torus_drawn.torus_id != torus_emu_id(emu)) {
        uct_torus_drawn.torus_id = torus_emu_id(emu);
        uct_torus_drawn.index    = torus_emu_next_node(emu);
    }

    index = uct_torus_drawn.index;
    pthread_mutex_unlock(&uct_torus_drawn.mutex);
    return index;
}

static unsigned uct_torus_node_by_rank(torus_emu_t *emu)
{
    const char *rank;
    unsigned i;

    for (i = 0; i < ucs_static_array_size(uct_torus_rank_variables); ++i) {
        rank = getenv(uct_torus_rank_variables[i]);
        if (rank != NULL) {
            return strtoul(rank, NULL, 10) %
                   torus_shape_nodes(torus_emu_shape(emu));
        }
    }

    return uct_torus_node_draw(emu);
}

static ucs_status_t uct_torus_node_place(uct_torus_node_t *node,
                                         const char *place)
{
    const char *problem;

    if (strcasecmp(place, "worker") == 0) {
        node->per_worker = 1;
        return UCS_OK;
    }

    if (strcasecmp(place, "auto") == 0) {
        node->index = uct_torus_node_by_rank(node->emu);
        return UCS_OK;
    }

    problem = torus_shape_parse_node(torus_emu_shape(node->emu), place,
                                     &node->index);
    if (problem != NULL) {
        ucs_error("UCX_TORUS_NODE=%s: %s", place, problem);
        return UCS_ERR_INVALID_PARAM;
    }

    return UCS_OK;
}

ucs_status_t uct_torus_node_init(uct_torus_node_t *node, const char *emulator,
                                 const char *place)
{
    uint64_t boot_high, boot_low;
    ucs_status_t status;
    int error;

    memset(node, 0, sizeof(*node));
    status = ucs_sys_get_boot_id(&boot_high, &boot_low);
    if (status != UCS_OK) {
        return status;
    }

    /* The boot id is random already, and namespaces differ within it */
    node->host_id = (boot_high ^ boot_low) +
                    ((uint64_t)ucs_sys_get_ns(UCS_SYS_NS_TYPE_NET) << 16);
    if (emulator[0] == '\0') {
        return UCS_OK;
    }

    error = torus_emu_attach(emulator, &node->emu);
    if (error != 0) {
        ucs_error("UCX_TORUS_EMULATOR=%s: cannot join the emulated torus: %s",
                  emulator, strerror(-error));
        return UCS_ERR_NO_DEVICE;
    }

    node->host_id ^= torus_emu_id(node->emu);
    status = uct_torus_node_place(node, place);
    if (status != UCS_OK) {
        uct_torus_node_cleanup(node);
    }

    return status;
}

void uct_torus_node_cleanup(uct_torus_node_t *node)
{
    if (node->emu != NULL) {
        torus_emu_detach(node->emu);
    }
}

uint64_t uct_torus_node_id(const uct_torus_node_t *node)
{
    return node->host_id + node->index;
}

static int uct_torus_seat_matches(uct_torus_seat_t *seat,
                                  uct_torus_node_t *node)
{
    return 1;
}

static ucs_status_t uct_torus_seat_init(uct_torus_seat_t *seat,
                                        uct_torus_node_t *node)
{
    seat->crowd = (torus_crowd_t){0};
    seat->index = node->per_worker ? torus_emu_next_node(node->emu)
                                   : node->index;
    return UCS_OK;
}

static void uct_torus_seat_cleanup(uct_torus_seat_t *seat)
{
}

ucs_status_t uct_torus_seat_get(uct_torus_node_t *node,
                                uct_priv_worker_t *worker,
                                uct_torus_seat_t **seat_p)
{
    *seat_p = uct_worker_tl_data_get(worker, UCT_TORUS_SEAT_KEY,
                                     uct_torus_seat_t, uct_torus_seat_matches,
                                     uct_torus_seat_init, node);
    return UCS_PTR_IS_ERR(*seat_p) ? UCS_PTR_STATUS(*seat_p) : UCS_OK;
}

void uct_torus_seat_put(uct_torus_seat_t *seat)
{
    uct_worker_tl_data_put(seat, uct_torus_seat_cleanup);
}
