/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "netlink.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/pkt_sched.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The most that the kernel puts in one part of a dump. */
#define TORUSCTL_NETLINK_REPLY_MAX 32768


typedef struct {
    torusctl_netlink_filter_t filter;
    const void *arg;
    FILE *picked;
} torusctl_netlink_purge_t;


/* Each exchange that fails takes its socket with it, unread replies and all. */
static int torusctl_netlink_exchange(struct nlmsghdr *request, mnl_cb_t visit,
                                     void *arg)
{
    static struct nlmsghdr reply[TORUSCTL_NETLINK_REPLY_MAX / NLMSG_HDRLEN];
    static struct mnl_socket *channel;
    ssize_t length;
    int status;

    if (channel == NULL) {
        channel = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC);
        if (channel == NULL) {
            return -errno;
        }
    }

    length = mnl_socket_sendto(channel, request, request->nlmsg_len);
    status = (length < 0) ? MNL_CB_ERROR : MNL_CB_OK;
    while (status == MNL_CB_OK) {
        length = mnl_socket_recvfrom(channel, reply, sizeof(reply));
        status = (length < 0) ? MNL_CB_ERROR
                              : mnl_cb_run(reply, length, 0, 0, visit, arg);
    }

    if (status == MNL_CB_ERROR) {
        status = -errno;
        mnl_socket_close(channel);
        channel = NULL;
    }

    return status;
}

struct nlmsghdr *torusctl_netlink_begin(int type, int flags, const void *header,
                                        size_t size)
{
    static struct nlmsghdr buffer[32];
    struct nlmsghdr *request;

    memset(buffer, 0, sizeof(buffer));
    request              = mnl_nlmsg_put_header(buffer);
    request->nlmsg_type  = type;
    request->nlmsg_flags = NLM_F_REQUEST | flags;
    memcpy(mnl_nlmsg_put_extra_header(request, size), header, size);
    return request;
}

void torusctl_netlink_put_address(struct nlmsghdr *request, int type,
                                  uint32_t address)
{
    mnl_attr_put_u32(request, type, htonl(address));
}

int torusctl_netlink_send(struct nlmsghdr *request)
{
    request->nlmsg_flags |= NLM_F_ACK;
    return torusctl_netlink_exchange(request, NULL, NULL);
}

int torusctl_netlink_dump(int get_type, mnl_cb_t visit, void *arg)
{
    struct rtgenmsg header = {.rtgen_family = AF_INET};

    return torusctl_netlink_exchange(torusctl_netlink_begin(get_type,
                                                            NLM_F_DUMP, &header,
                                                            sizeof(header)),
                                     visit, arg);
}

static int torusctl_netlink_pick(const struct nlmsghdr *message, void *arg)
{
    torusctl_netlink_purge_t *purge = arg;

    if (purge->filter(message, purge->arg) &&
        !fwrite(message, NLMSG_ALIGN(message->nlmsg_len), 1, purge->picked)) {
        return MNL_CB_ERROR;
    }

    return MNL_CB_OK;
}

int torusctl_netlink_purge(int get_type, torusctl_netlink_filter_t filter,
                           const void *arg)
{
    torusctl_netlink_purge_t purge = {.filter = filter, .arg = arg};
    struct nlmsghdr *message;
    size_t size, offset;
    char *picked;
    int error;

    purge.picked = open_memstream(&picked, &size);
    if (purge.picked == NULL) {
        return -errno;
    }

    error = torusctl_netlink_dump(get_type, torusctl_netlink_pick, &purge);
    fclose(purge.picked);

    /* The kernel takes its own description of an object as a request. */
    for (offset = 0; (offset < size) && (error == 0);
         offset += NLMSG_ALIGN(message->nlmsg_len)) {
        message              = (struct nlmsghdr *)(picked + offset);
        message->nlmsg_type  = get_type - (RTM_GETROUTE - RTM_DELROUTE);
        message->nlmsg_flags = NLM_F_REQUEST;
        error                = torusctl_netlink_send(message);
        if ((error == -ESRCH) || (error == -ENOENT) || (error == -ENODEV)) {
            error = 0; /* It went with its interface in the meantime */
        }
    }

    free(picked);
    return error;
}

void torusctl_netlink_get(const struct nlmsghdr *message, size_t header_size,
                          int type, void *value, size_t size)
{
    const struct nlattr *attr;
    size_t length;

    memset(value, 0, size);
    mnl_attr_for_each(attr, message, header_size) {
        if (mnl_attr_get_type(attr) == type) {
            length = mnl_attr_get_payload_len(attr);
            memcpy(value, mnl_attr_get_payload(attr),
                   (length < size) ? length : size);
        }
    }
}

/* Hardware has no kind, unless it is a port of a built-in switch. */
static bool torusctl_link_is_virtual(const struct nlmsghdr *message)
{
    struct {
        struct nlattr header;
        char name[8];
    } kind;

    torusctl_netlink_get(message, sizeof(struct ifinfomsg), IFLA_LINKINFO,
                         &kind, sizeof(kind));
    return (kind.header.nla_type == IFLA_INFO_KIND) &&
           (strcmp(kind.name, "veth") != 0) && (strcmp(kind.name, "dsa") != 0);
}

static int torusctl_link_parse(const struct nlmsghdr *message, void *arg)
{
    const struct ifinfomsg *header = mnl_nlmsg_get_payload(message);
    torusctl_link_t *link          = arg;
    uint32_t master;
    uint8_t carrier;

    torusctl_netlink_get(message, sizeof(*header), IFLA_MTU, &link->mtu,
                         sizeof(link->mtu));
    torusctl_netlink_get(message, sizeof(*header), IFLA_ADDRESS, link->address,
                         sizeof(link->address));
    torusctl_netlink_get(message, sizeof(*header), IFLA_STATS64,
                         &link->counters, sizeof(link->counters));
    torusctl_netlink_get(message, sizeof(*header), IFLA_MASTER, &master,
                         sizeof(master));
    torusctl_netlink_get(message, sizeof(*header), IFLA_CARRIER, &carrier,
                         sizeof(carrier));

    link->index       = header->ifi_index;
    link->is_up       = header->ifi_flags & IFF_UP;
    link->has_carrier = link->is_up && carrier;
    link->is_ethernet = header->ifi_type == ARPHRD_ETHER;
    link->is_enslaved = master != 0;
    link->is_virtual  = torusctl_link_is_virtual(message);
    return MNL_CB_OK;
}

int torusctl_link_query(const char *name, torusctl_link_t *link)
{
    struct ifinfomsg header = {0};
    struct nlmsghdr *request;

    *link = (torusctl_link_t){0};
    if (name[0] == '\0') {
        return -ENODEV;
    }

    request = torusctl_netlink_begin(RTM_GETLINK, NLM_F_ACK, &header,
                                     sizeof(header));
    mnl_attr_put_strz(request, IFLA_IFNAME, name);
    return torusctl_netlink_exchange(request, torusctl_link_parse, link);
}

static int torusctl_link_parse_queue(const struct nlmsghdr *message, void *arg)
{
    torusctl_netlink_get(message, sizeof(struct tcmsg), TCA_STATS, arg,
                         sizeof(struct tc_stats));
    return MNL_CB_OK;
}

uint32_t torusctl_link_queue_drops(int index)
{
    struct tcmsg header   = {.tcm_ifindex = index, .tcm_parent = TC_H_ROOT};
    struct tc_stats stats = {0};

    torusctl_netlink_exchange(torusctl_netlink_begin(RTM_GETQDISC,
                                                     NLM_F_ACK | NLM_F_ECHO,
                                                     &header, sizeof(header)),
                              torusctl_link_parse_queue, &stats);
    return stats.drops;
}

int torusctl_link_set_up(int index, bool up)
{
    struct ifinfomsg header = {.ifi_index  = index,
                               .ifi_flags  = up ? IFF_UP : 0,
                               .ifi_change = IFF_UP};

    return torusctl_netlink_send(
            torusctl_netlink_begin(RTM_SETLINK, 0, &header, sizeof(header)));
}
