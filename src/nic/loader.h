/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_LOADER_H_
#define TORUS_LOADER_H_

/*
 * Finds a driver, built in or not, and holds it to torus_nic.h. Functions that
 * return int return 0, or a negated errno and a sentence in "error".
 */

#include "torus_nic.h"

#include <topology/shape.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TORUS_DRIVER_ERROR_MAX   512
#define TORUS_DRIVER_SETTING_MAX 4096

/* In the order of their bits. */
#define TORUS_ABILITY_NAMES \
    "reliable", "ordered", "multipath", "wakeup", "gather", "refusals"


typedef struct {
    const torus_nic_driver_t *ops; /* NULL unless it is attached */
    torus_nic_fabric_t fabric;
    torus_shape_t shape;
} torus_driver_t;


/* Makes the setting for torus_driver_attach from UCX_TORUS_NIC and
 * UCX_TORUS_EMULATOR. Returns false if they ask for nothing, and it is udp. */
bool torus_driver_choose(const char *nic, const char *emulator,
                         char setting[TORUS_DRIVER_SETTING_MAX]);

/* Whether a value of UCX_TORUS_NIC leads to udp or emu. */
bool torus_driver_is_built_in(const char *nic);

/* Takes "NAME[:OPTIONS]" or "PATH[:OPTIONS]". A library is never unloaded. */
int torus_driver_attach(torus_driver_t *driver, const char *setting,
                        char error[TORUS_DRIVER_ERROR_MAX]);

void torus_driver_detach(torus_driver_t *driver);

/* Whether the driver is attached, and can open a NIC on any node. */
bool torus_driver_is_model(const torus_driver_t *driver);

/* This machine's node or, on a model, the wanted one modulo their number. */
unsigned torus_driver_node(const torus_driver_t *driver, unsigned wanted);

unsigned torus_driver_next_node(const torus_driver_t *driver);

/* The NIC has every operation, a descriptor and gather, whatever it declares.
 * The abilities in "ignored" are taken as not declared. */
int torus_driver_open(const torus_driver_t *driver, unsigned node,
                      unsigned ignored, torus_nic_t **nic_p,
                      char error[TORUS_DRIVER_ERROR_MAX]);

#ifdef __cplusplus
}
#endif

#endif
