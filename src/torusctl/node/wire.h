/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_WIRE_H_
#define TORUSCTL_WIRE_H_

/*
 * Frames on one cable, whatever the routes and the firewalls say. Needs root.
 */

#include "netlink.h"

#include <linux/if_packet.h>
#include <sys/types.h>


/* Opens a socket for one EtherType on all interfaces; it never blocks. Prints
 * the error and returns -1. */
int torusctl_wire_open(uint16_t ethertype);

/* "to" is a hardware address, or NULL for whoever is at the other end. A frame
 * that cannot be sent is lost, like any other. */
void torusctl_wire_send(int fd, const torusctl_link_t *link, const uint8_t *to,
                        uint16_t ethertype, const void *payload, size_t length);

/* Returns the payload's length, or -1 if no frame is waiting. */
ssize_t torusctl_wire_receive(int fd, void *payload, size_t max,
                              struct sockaddr_ll *from);

/* Asks whether the other end has an address. The question names no sender, so
 * that no reverse-path filter stops it and no ARP cache keeps it. */
void torusctl_arp_ask(int fd, const torusctl_link_t *link, uint32_t address);

/* Returns false if no answer is waiting. */
bool torusctl_arp_receive(int fd, uint32_t *address_p,
                          struct sockaddr_ll *from);

#endif
