/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "wire.h"

#include "torusctl.h"

#include <arpa/inet.h>
#include <netinet/if_ether.h>
#include <string.h>


int torusctl_wire_open(uint16_t ethertype)
{
    int fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
                    htons(ethertype));

    if (fd < 0) {
        torusctl_error("cannot open a packet socket: %m");
    }

    return fd;
}

void torusctl_wire_send(int fd, const torusctl_link_t *link, const uint8_t *to,
                        uint16_t ethertype, const void *payload, size_t length)
{
    struct sockaddr_ll name = {.sll_family   = AF_PACKET,
                               .sll_protocol = htons(ethertype),
                               .sll_ifindex  = link->index,
                               .sll_halen    = ETH_ALEN};

    if (to != NULL) {
        memcpy(name.sll_addr, to, ETH_ALEN);
    } else {
        memset(name.sll_addr, UINT8_MAX, ETH_ALEN);
    }

    sendto(fd, payload, length, 0, (struct sockaddr *)&name, sizeof(name));
}

ssize_t torusctl_wire_receive(int fd, void *payload, size_t max,
                              struct sockaddr_ll *from)
{
    socklen_t length = sizeof(*from);

    *from = (struct sockaddr_ll){0};
    return recvfrom(fd, payload, max, 0, (struct sockaddr *)from, &length);
}

void torusctl_arp_ask(int fd, const torusctl_link_t *link, uint32_t address)
{
    struct ether_arp arp = {.ea_hdr = {.ar_hrd = htons(ARPHRD_ETHER),
                                       .ar_pro = htons(ETH_P_IP),
                                       .ar_hln = ETH_ALEN,
                                       .ar_pln = sizeof(address),
                                       .ar_op  = htons(ARPOP_REQUEST)}};

    address = htonl(address);
    memcpy(arp.arp_sha, link->address, ETH_ALEN);
    memcpy(arp.arp_tpa, &address, sizeof(address));
    torusctl_wire_send(fd, link, NULL, ETH_P_ARP, &arp, sizeof(arp));
}

bool torusctl_arp_receive(int fd, uint32_t *address_p, struct sockaddr_ll *from)
{
    struct ether_arp arp;
    ssize_t length;

    while ((length = torusctl_wire_receive(fd, &arp, sizeof(arp), from)) >= 0) {
        if ((length == sizeof(arp)) && (arp.arp_op == htons(ARPOP_REPLY))) {
            memcpy(address_p, arp.arp_spa, sizeof(*address_p));
            *address_p = ntohl(*address_p);
            return true;
        }
    }

    return false;
}
