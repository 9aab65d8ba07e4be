/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "node.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Root's alone, or any user could hold "up" off. Each namespace locks bytes of
 * its own. */
#define TORUSCTL_LOCK_FILE TORUS_RECORD_DIR "/lock"


static size_t torusctl_node_names_size(const torusctl_node_t *node)
{
    return torus_shape_nodes(&node->record.membership.shape) *
           sizeof(*node->names);
}

static int torusctl_node_locate(torus_namespace_t *owner,
                                char path[TORUS_RECORD_PATH_MAX])
{
    int error = torus_record_locate(owner, path);

    return error ? torusctl_error("cannot find this network namespace: %s",
                                  strerror(-error))
                 : TORUSCTL_EXIT_OK;
}

int torusctl_node_lock(torusctl_lock_t lock, int *fd_p)
{
    struct flock range = {.l_type = F_WRLCK, .l_len = 1};
    char path[TORUS_RECORD_PATH_MAX];
    torus_namespace_t owner;

    if (geteuid() != 0) {
        return torusctl_error("this needs root");
    } else if (torusctl_node_locate(&owner, path)) {
        return TORUSCTL_EXIT_FAILED;
    }

    umask(S_IWGRP | S_IWOTH); /* Ranks read the record */
    mkdir(TORUS_RECORD_DIR, ACCESSPERMS);
    *fd_p = open(TORUSCTL_LOCK_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, S_IWUSR);
    if (*fd_p < 0) {
        return torusctl_error("cannot open " TORUSCTL_LOCK_FILE ": %m");
    }

    range.l_start = (off_t)((2 * owner.inode) + lock);
    if (!fcntl(*fd_p,
               (lock == TORUSCTL_LOCK_WATCH) ? F_OFD_SETLK : F_OFD_SETLKW,
               &range)) {
        return TORUSCTL_EXIT_OK;
    }

    if (errno == EAGAIN) {
        torusctl_error("another 'torusctl up --watch' is running on this node");
    } else {
        torusctl_error("cannot lock " TORUSCTL_LOCK_FILE ": %m");
    }

    close(*fd_p);
    return TORUSCTL_EXIT_FAILED;
}

int torusctl_node_load(torusctl_node_t *node)
{
    int fd = torus_record_open(&node->record);
    size_t size;
    bool whole;

    node->names = NULL;
    if (fd == -ENOENT) {
        return TORUSCTL_EXIT_OK;
    } else if (fd == -EPROTO) {
        return torusctl_error(
                "this node was joined by another version; run that version's 'torusctl down', or reboot");
    } else if (fd < 0) {
        return torusctl_error("cannot read " TORUS_RECORD_DIR ": %s",
                              strerror(-fd));
    }

    size        = torusctl_node_names_size(node);
    node->names = torusctl_alloc(size, 1);
    whole       = read(fd, node->names, size) == (ssize_t)size;
    close(fd);
    if (!whole) {
        free(node->names);
        node->names = NULL;
        return torusctl_error("the record in " TORUS_RECORD_DIR
                              " is cut short");
    }

    torusctl_node_query_links(node);
    return TORUSCTL_EXIT_OK;
}

int torusctl_node_load_joined(torusctl_node_t *node)
{
    torus_membership_t membership;

    if (torusctl_node_load(node)) {
        return TORUSCTL_EXIT_FAILED;
    } else if ((node->names == NULL) || torus_membership_read(&membership)) {
        free(node->names);
        return torusctl_error(
                "no torus is up on this node; join one with 'torusctl up FILE'");
    }

    return TORUSCTL_EXIT_OK;
}

int torusctl_node_save(const torusctl_node_t *node)
{
    char path[TORUS_RECORD_PATH_MAX], draft[TORUS_RECORD_PATH_MAX + 4];
    torus_record_t record = node->record;
    bool written;
    FILE *stream;

    record.magic = TORUS_RECORD_MAGIC;
    if (torusctl_node_locate(&record.owner, path)) {
        return TORUSCTL_EXIT_FAILED;
    }

    snprintf(draft, sizeof(draft), "%s.new", path);
    stream = fopen(draft, "we");
    if (stream == NULL) {
        return torusctl_error("cannot create %s: %m", draft);
    }

    written = fwrite(&record, sizeof(record), 1, stream) &&
              fwrite(node->names, torusctl_node_names_size(node), 1, stream);
    if (fclose(stream) || !written || rename(draft, path)) {
        torusctl_error("cannot write %s: %m", path);
        unlink(draft);
        return TORUSCTL_EXIT_FAILED;
    }

    return TORUSCTL_EXIT_OK;
}

int torusctl_node_forget(void)
{
    char path[TORUS_RECORD_PATH_MAX];
    torus_namespace_t owner;

    if (torusctl_node_locate(&owner, path)) {
        return TORUSCTL_EXIT_FAILED;
    }

    return unlink(path) ? torusctl_error("cannot remove %s: %m", path)
                        : TORUSCTL_EXIT_OK;
}

void torusctl_node_query_links(torusctl_node_t *node)
{
    unsigned port;

    for (port = 0; port < TORUS_MAX_PORTS; ++port) {
        torusctl_link_query(node->record.membership.ports[port],
                            &node->links[port]);
    }
}

unsigned torusctl_node_neighbor(const torusctl_node_t *node, unsigned port)
{
    const torus_membership_t *membership = &node->record.membership;

    return torus_shape_neighbor(&membership->shape, membership->node, port);
}

torusctl_text_t torusctl_node_name(const torusctl_node_t *node, unsigned which)
{
    torusctl_text_t name;

    torus_membership_node_name(&node->record.membership, which, name.text,
                               sizeof(name.text));
    return name;
}

torusctl_text_t torusctl_address_text(uint32_t address)
{
    struct in_addr binary = {htonl(address)};
    torusctl_text_t name;

    inet_ntop(AF_INET, &binary, name.text, sizeof(name.text));
    return name;
}

torusctl_text_t torusctl_network_text(const torus_membership_t *membership)
{
    return torusctl_text("%s/%u",
                         torusctl_address_text(membership->network).text,
                         membership->prefix_length);
}
