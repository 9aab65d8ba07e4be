/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_ECHO_H_
#define TORUSCTL_ECHO_H_

/*
 * ICMP echo, which a node's kernel answers with no daemon. A request travels in
 * the plane of its destination, and the reply in that of its source.
 */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Lengths count the IP header, as an MTU does. */
#define TORUSCTL_ECHO_MIN_LENGTH 64
#define TORUSCTL_ECHO_MAX_LENGTH 65535


/* Needs root, or a group that may ping. Returns -1 with errno set. */
int torusctl_echo_open(void);

/* A request that cannot be sent is lost, like any other. One that is longer
 * than its first cable's MTU leaves in fragments. */
void torusctl_echo_send(int fd, uint32_t source, uint32_t dest, size_t length,
                        uint32_t tag);

/* Gives the tag of a reply to this process; false if none is waiting. */
bool torusctl_echo_receive(int fd, uint32_t *tag_p);

/* The Internet checksum. */
uint16_t torusctl_checksum(const void *data, size_t length);

#endif
