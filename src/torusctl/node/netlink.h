/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_NETLINK_H_
#define TORUSCTL_NETLINK_H_

/*
 * Requests to the kernel's routing netlink, one at a time, through libmnl.
 * Functions print nothing, and return 0 or a negated errno.
 */

#include <net/if.h>

#include <libmnl/libmnl.h>
#include <linux/if_ether.h>
#include <linux/rtnetlink.h>
#include <stdbool.h>

/* Marks our routes and rules: "ip route show table all proto 84". */
#define TORUSCTL_PROTOCOL 84

/* The same in every namespace. */
#define TORUSCTL_LOOPBACK_INDEX 1


typedef struct {
    int index; /* 0 where there is no such interface */
    bool is_up;
    bool has_carrier;
    bool is_ethernet;
    bool is_enslaved; /* To a bridge, a bond or a VRF */
    bool is_virtual;  /* A bridge, a VLAN or the like: no cable ends in it */
    unsigned mtu;
    uint8_t address[ETH_ALEN];
    struct rtnl_link_stats64 counters;
} torusctl_link_t;


typedef bool (*torusctl_netlink_filter_t)(const struct nlmsghdr *message,
                                          const void *arg);


/* Starts the next request with its fixed header; the caller adds attributes. */
struct nlmsghdr *torusctl_netlink_begin(int type, int flags, const void *header,
                                        size_t size);

/* Adds an IPv4 address given in host order. */
void torusctl_netlink_put_address(struct nlmsghdr *request, int type,
                                  uint32_t address);

int torusctl_netlink_send(struct nlmsghdr *request);

/* Visits every IPv4 object of one kind, such as RTM_GETROUTE. */
int torusctl_netlink_dump(int get_type, mnl_cb_t visit, void *arg);

/* Deletes those that the filter picks. */
int torusctl_netlink_purge(int get_type, torusctl_netlink_filter_t filter,
                           const void *arg);

/* Copies an attribute that follows a header of header_size. What the message
 * lacks is zero. */
void torusctl_netlink_get(const struct nlmsghdr *message, size_t header_size,
                          int type, void *value, size_t size);

int torusctl_link_query(const char *name, torusctl_link_t *link);

/* Packets that did not fit in its queue, which its own counters leave out. */
uint32_t torusctl_link_queue_drops(int index);

int torusctl_link_set_up(int index, bool up);

#endif
