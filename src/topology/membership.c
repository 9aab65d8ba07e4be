/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "record.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef SO_NETNS_COOKIE
#define SO_NETNS_COOKIE 71
#endif


int torus_record_locate(torus_namespace_t *owner,
                        char path[TORUS_RECORD_PATH_MAX])
{
    socklen_t length = sizeof(owner->cookie);
    struct stat status;
    int fd;

    if (stat("/proc/thread-self/ns/net", &status) != 0) {
        return -errno;
    }

    fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0) {
        return -errno;
    }

    owner->inode = status.st_ino;
    if (getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, &owner->cookie, &length)) {
        owner->cookie = 0;
    }

    close(fd);
    snprintf(path, TORUS_RECORD_PATH_MAX, TORUS_RECORD_DIR "/net-%" PRIu64,
             owner->inode);
    return 0;
}

int torus_record_open(torus_record_t *record)
{
    torus_namespace_t owner = {0};
    char path[TORUS_RECORD_PATH_MAX];
    int fd, error;

    error = torus_record_locate(&owner, path);
    if (error != 0) {
        return error;
    }

    fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return -errno;
    }

    if ((read(fd, record, sizeof(*record)) != sizeof(*record)) ||
        (record->magic != TORUS_RECORD_MAGIC)) {
        error = -EPROTO;
    } else if (record->owner.cookie != owner.cookie) {
        error = -ENOENT;
    } else {
        return fd;
    }

    close(fd);
    return error;
}

/* Returns 0 for an address of this node, which the kernel reaches from itself.
 * bind() would not tell: it takes any address under ip_nonlocal_bind. */
static int torus_membership_find_address(uint32_t address)
{
    struct sockaddr_in name = {.sin_family      = AF_INET,
                               .sin_addr.s_addr = htonl(address)};
    socklen_t length        = sizeof(name);
    int fd                  = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool found;

    if (fd < 0) {
        return -errno;
    }

    found = !connect(fd, (struct sockaddr *)&name, length) &&
            !getsockname(fd, (struct sockaddr *)&name, &length) &&
            (name.sin_addr.s_addr == htonl(address));
    close(fd);
    return found ? 0 : -ENOENT;
}

int torus_membership_read(torus_membership_t *membership)
{
    torus_record_t record = {0};
    int fd                = torus_record_open(&record);

    if (fd < 0) {
        return fd;
    }

    close(fd);
    *membership = record.membership;

    /* A joining node gets this address last. So a record counts
     * only while the kernel bears it out. */
    return torus_membership_find_address(
            torus_membership_address(membership, membership->node, 0));
}

static uint32_t torus_membership_block(const torus_membership_t *membership,
                                       unsigned block)
{
    uint32_t size = UINT32_C(1) << (32 - membership->prefix_length);

    return membership->network + (block * (size / TORUS_ADDRESS_BLOCKS));
}

uint32_t torus_membership_plain_address(const torus_membership_t *membership,
                                        unsigned node)
{
    return torus_membership_block(membership, 0) + node + 1;
}

uint32_t torus_membership_address(const torus_membership_t *membership,
                                  unsigned node, unsigned plane)
{
    return torus_membership_block(membership, plane + 1) + node + 1;
}

uint32_t torus_membership_vacant_address(const torus_membership_t *membership)
{
    return torus_membership_block(membership, TORUS_ADDRESS_BLOCKS - 1) + 1;
}

bool torus_membership_covers(const torus_membership_t *membership,
                             uint32_t address)
{
    return ((address ^ membership->network) >>
            (32 - membership->prefix_length)) == 0;
}

void torus_membership_node_name(const torus_membership_t *membership,
                                unsigned node, char *name, size_t max)
{
    off_t offset = sizeof(torus_record_t) + (node * sizeof(torus_node_name_t));
    char coords[TORUS_SHAPE_TEXT_MAX];
    torus_node_name_t host = "";
    torus_record_t record  = {0};
    int fd                 = torus_record_open(&record);

    if (fd >= 0) {
        if ((record.membership.fabric_id != membership->fabric_id) ||
            (pread(fd, host, sizeof(host) - 1, offset) < 0)) {
            host[0] = '\0';
        }

        close(fd);
    }

    snprintf(name, max, "%s (%s)", (host[0] != '\0') ? host : "node",
             torus_shape_format_node(&membership->shape, node, coords));
}
