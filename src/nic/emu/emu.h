/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_EMU_H_
#define TORUS_EMU_H_

/*
 * An emulated torus: links and NICs in memory that its processes share. The
 * sender walks each packet along its route, so there is no router process.
 * Functions that can fail return 0 or a negated errno.
 */

#include <nic/torus_nic.h>
#include <topology/shape.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct torus_emu torus_emu_t;


/* Joins the torus at the path that "torusctl run --emulate" gives its command
 * in UCX_TORUS_EMULATOR. */
int torus_emu_attach(const char *path, torus_emu_t **emu_p);

void torus_emu_detach(torus_emu_t *emu);

/* Equal in all processes of one torus, and its NICs' fabric_id. */
uint64_t torus_emu_id(const torus_emu_t *emu);

const torus_shape_t *torus_emu_shape(const torus_emu_t *emu);

/* Hands out the nodes in turn, across all processes of the torus. */
unsigned torus_emu_next_node(torus_emu_t *emu);

/* The torus must stay attached until the NIC is closed. */
int torus_emu_nic_open(torus_emu_t *emu, unsigned node, torus_nic_t **nic_p);

#ifdef __cplusplus
}
#endif

#endif
