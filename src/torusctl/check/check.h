/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_CHECK_H_
#define TORUSCTL_CHECK_H_

/*
 * The stages of "torusctl check". Each prints the faults it finds, and passes
 * over what an earlier one has explained.
 */

#include "node/nameplate.h"
#include "observe/view.h"
#include "options.h"

/* Probes are repeated, so that a lost packet is no fault. */
#define TORUSCTL_CHECK_TRIES   5
#define TORUSCTL_CHECK_WAIT_MS 40

/* Pings must also outlast lost ARP packets, each repeated after a second: three
 * in a row before a torus is called faulty, and one once it is. Both are
 * multiples of every number of planes, which take turns as the source. */
#define torusctl_check_pings(_check) \
    (((_check)->findings->faults == 0) ? 96u : 36u)


typedef struct {
    torusctl_nameplate_t plate;
    bool works;        /* It leads to the right node, and has its routes */
    bool ends_transit; /* That node is known not to forward */
} torusctl_check_port_t;


typedef struct {
    torusctl_node_t node;
    torusctl_check_port_t ports[TORUS_MAX_PORTS];
    int arp_fd;
    int echo_fd;
    torusctl_findings_t *findings;
} torusctl_check_t;


#define torusctl_check_fault(_check, ...) \
    torusctl_finding((_check)->findings, TORUSCTL_LEVEL_FAULT, __VA_ARGS__)

/* An address that a node reaches by the cable on this port. */
uint32_t torusctl_check_address_via(const torus_membership_t *membership,
                                    unsigned at, unsigned port);

void torusctl_check_cable(torusctl_check_t *check, unsigned port);

void torusctl_check_forwarding(torusctl_check_t *check);

void torusctl_check_paths(torusctl_check_t *check);

/* speed.c: rates in bytes a second, as {"cables": [...], "forwarding": [...]}
 */
json_t *torusctl_speed_measure(const torusctl_view_t *view);

void torusctl_speed_judge(const json_t *speeds, torusctl_findings_t *findings);

/* hosts.c */
void torusctl_check_hosts(const torusctl_options_t *options,
                          torusctl_findings_t *findings);

json_t *torusctl_check_hosts_speed(const torusctl_options_t *options,
                                   torusctl_findings_t *findings);

#endif
