/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_NAMEPLATE_H_
#define TORUSCTL_NAMEPLATE_H_

/*
 * Lets the other end of a cable learn which node this is and which fabric file
 * it read, with no daemon here and no network in common. The node spells both
 * in hexadecimal, as one local route for each digit in the reserved network
 * 255.255.84.0/24, and its kernel answers ARP for those addresses alone.
 */

#include "netlink.h"

#include <topology/membership.h>

#define TORUSCTL_NAMEPLATE_DIGITS 12


typedef struct {
    bool is_alive;   /* Something answered */
    bool is_legible; /* The next two are valid; arp_ignore hides them */
    bool same_file;
    unsigned node;             /* By that node's own file */
    uint8_t address[ETH_ALEN]; /* Of the other end */
} torusctl_nameplate_t;


uint32_t torusctl_nameplate_address(const torus_membership_t *membership,
                                    unsigned digit);

/* Reads the far end of a port's cable, through an ARP socket. */
void torusctl_nameplate_read(int fd, const torus_membership_t *membership,
                             const torusctl_link_t *link, unsigned expected,
                             torusctl_nameplate_t *plate);

#endif
