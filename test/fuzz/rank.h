/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_FUZZ_RANK_H_
#define TORUS_FUZZ_RANK_H_

/*
 * The process under test: the whole transport behind UCT's API, with a virtual
 * clock, repeatable secrets, and the service thread's turns given by the input.
 */

#include "fuzz.h"

#include <uct/torus/torus_iface.h>
#include <uct/torus/torus_rkey.h>

#define FUZZ_REGION_SIZE 65536


typedef enum {
    FUZZ_REGION_OPEN,      /* On the heap, where ASan guards both ends */
    FUZZ_REGION_READ_ONLY, /* By its key, and by the page tables */
    FUZZ_REGION_PASSING,   /* Deregistered and freed when the input says */
    FUZZ_REGION_ALLOCATED, /* Peers on the node map it */
    FUZZ_REGION_LAST
} fuzz_region_t;


typedef struct {
    uct_torus_device_addr_t device;
    uct_torus_iface_addr_t iface;
} fuzz_address_t;


typedef struct {
    fuzz_address_t address;
    uct_torus_packed_rkey_t keys[FUZZ_REGION_LAST];
} fuzz_rank_t;


/* Whether this process has a network namespace to itself. Without one, a
 * spoiled address on the local device could name another program's socket. */
bool fuzz_is_isolated(void);

/* "nic" is a value for UCX_TORUS_NIC, where "udp" is the mock of peer.h; or
 * NULL for the local device. There is one rank at a time. */
const fuzz_rank_t *fuzz_rank_open(const char *nic);

/* Requires that all that was started ends, and that memory stayed bounded. */
void fuzz_rank_close(void);

/* Sets where operations go, unless the address is unreachable. */
void fuzz_rank_connect(const fuzz_address_t *address);

void fuzz_rank_use_key(const uct_torus_packed_rkey_t *key);

void fuzz_rank_progress(void);

/* One thing that an application or the service thread might do next. */
void fuzz_rank_act(fuzz_input_t *input);

#endif
