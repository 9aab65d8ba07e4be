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
    int valid;
    uint64_t torus_id;
    unsigned index;
} uct_torus_drawn = {.mutex = PTHREAD_MUTEX_INITIALIZER};


/* With no launcher, a process takes the next node, and keeps it. */
static unsigned uct_torus_node_draw(const torus_driver_t *driver)
{
    unsigned index;

    pthread_mutex_lock(&uct_torus_drawn.mutex);
    if (!uct_torus_drawn.valid ||
        (uct_torus_drawn.torus_id != driver->fabric.id)) {
        uct_torus_drawn.valid    = 1;
        uct_torus_drawn.torus_id = driver->fabric.id;
        uct_torus_drawn.index    = torus_driver_next_node(driver);
    }

    index = uct_torus_drawn.index;
    pthread_mutex_unlock(&uct_torus_drawn.mutex);
    return index;
}

static unsigned uct_torus_node_by_rank(const torus_driver_t *driver)
{
    const char *rank;
    unsigned i;

    for (i = 0; i < ucs_static_array_size(uct_torus_rank_variables); ++i) {
        rank = getenv(uct_torus_rank_variables[i]);
        if (rank != NULL) {
            return torus_driver_node(driver, strtoul(rank, NULL, 10));
        }
    }

    return uct_torus_node_draw(driver);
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
        node->index = uct_torus_node_by_rank(&node->driver);
        return UCS_OK;
    }

    problem = torus_shape_parse_node(&node->driver.shape, place, &node->index);
    if (problem != NULL) {
        ucs_error("UCX_TORUS_NODE=%s: %s", place, problem);
        return UCS_ERR_INVALID_PARAM;
    }

    return UCS_OK;
}

static ucs_status_t uct_torus_node_attach(uct_torus_node_t *node,
                                          const uct_torus_node_config_t *config)
{
    char error[TORUS_DRIVER_ERROR_MAX], setting[TORUS_DRIVER_SETTING_MAX];
    int asked = torus_driver_choose(config->nic, config->emulator, setting);

    if (torus_driver_attach(&node->driver, setting, error) == 0) {
        return UCS_OK;
    } else if (!asked) {
        ucs_debug("torus: no fabric device: %s", error);
        return UCS_OK;
    }

    if (strcmp(setting, config->nic) == 0) {
        ucs_error("UCX_TORUS_NIC=%s: %s", config->nic, error);
    } else {
        ucs_error("UCX_TORUS_EMULATOR=%s: %s", config->emulator, error);
    }

    return UCS_ERR_NO_DEVICE;
}

ucs_status_t uct_torus_node_init(uct_torus_node_t *node,
                                 const uct_torus_node_config_t *config)
{
    uint64_t boot_high, boot_low;
    ucs_status_t status;

    memset(node, 0, sizeof(*node));
    status = ucs_sys_get_boot_id(&boot_high, &boot_low);
    if (status != UCS_OK) {
        return status;
    }

    /* The boot id is random already, and namespaces differ within it */
    node->host_id = (boot_high ^ boot_low) +
                    ((uint64_t)ucs_sys_get_ns(UCS_SYS_NS_TYPE_NET) << 16);
    node->ignored = config->ignored;
    status        = uct_torus_node_attach(node, config);
    if ((status != UCS_OK) || !torus_driver_is_model(&node->driver)) {
        return status;
    }

    node->host_id ^= node->driver.fabric.id;
    status = uct_torus_node_place(node, config->place);
    if (status != UCS_OK) {
        uct_torus_node_cleanup(node);
    }

    return status;
}

void uct_torus_node_cleanup(uct_torus_node_t *node)
{
    torus_driver_detach(&node->driver);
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
    seat->index = node->per_worker ? torus_driver_next_node(&node->driver)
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

ucs_status_t uct_torus_node_open_nic(const uct_torus_node_t *node,
                                     const uct_torus_seat_t *seat,
                                     torus_nic_t **nic_p)
{
    const torus_driver_t *driver       = &node->driver;
    char error[TORUS_DRIVER_ERROR_MAX] = "there is no torus here";

    if ((driver->ops == NULL) ||
        (torus_driver_open(driver, torus_driver_node(driver, seat->index),
                           node->ignored, nic_p, error) != 0)) {
        ucs_error("torus: cannot open the fabric device: %s", error);
        return UCS_ERR_NO_DEVICE;
    }

    return UCS_OK;
}
