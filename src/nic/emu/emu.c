/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* Making, finding and joining a torus. */

#include "emu_internal.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

/* "torusem2". Change it whenever the layout changes. */
#define TORUS_EMU_MAGIC 0x326d657375726f74ULL

#define TORUS_EMU_FILE_PREFIX "ucx-torus-emu:"

/* Five seconds in all, where making a torus takes milliseconds. */
#define TORUS_EMU_NAME_LOCK_TRIES    500
#define TORUS_EMU_NAME_LOCK_PAUSE_US 10000


static size_t torus_emu_slots_offset(const torus_shape_t *shape)
{
    return sizeof(torus_emu_header_t) +
           (sizeof(torus_emu_link_t) * torus_shape_nodes(shape) *
            TORUS_MAX_PORTS);
}

static size_t torus_emu_inboxes_offset(const torus_shape_t *shape)
{
    return roundup(torus_emu_slots_offset(shape) +
                           (sizeof(torus_emu_slot_t) * TORUS_EMU_SLOTS),
                   TORUS_EMU_INBOX_SIZE);
}

static size_t torus_emu_file_size(const torus_shape_t *shape)
{
    return torus_emu_inboxes_offset(shape) +
           (TORUS_EMU_INBOX_SIZE * TORUS_EMU_SLOTS);
}

/* 0 where /proc does not tell. */
static uint64_t torus_emu_netns(void)
{
    struct stat info;

    return (stat("/proc/thread-self/ns/net", &info) == 0) ? info.st_ino : 0;
}

static torus_emu_t *torus_emu_handle_create(void)
{
    torus_emu_t *emu = calloc(1, sizeof(*emu));

    if (emu != NULL) {
        emu->fd = -1;
    }

    return emu;
}

void torus_emu_detach(torus_emu_t *emu)
{
    if (emu->header != NULL) {
        munmap(emu->header, emu->size);
    }

    if (emu->fd >= 0) {
        close(emu->fd);
    }

    torus_emu_queue_cleanup(&emu->in_flight);
    free(emu->nics);
    free(emu);
}

/* Maps the handle's file; or private memory, if it has none. */
static int torus_emu_map(torus_emu_t *emu, const torus_shape_t *shape)
{
    bool shared = emu->fd >= 0;
    char *base;

    emu->shape = *shape;
    emu->size  = shared ? torus_emu_file_size(shape)
                        : torus_emu_slots_offset(shape);
    base       = mmap(NULL, emu->size, PROT_READ | PROT_WRITE,
                shared ? MAP_SHARED : (MAP_PRIVATE | MAP_ANONYMOUS), emu->fd,
                      0);
    if (base == MAP_FAILED) {
        return -ENOMEM;
    }

    emu->header = (torus_emu_header_t *)base;
    emu->links  = (torus_emu_link_t *)(emu->header + 1);
    if (shared) {
        emu->slots = (torus_emu_slot_t *)(base + torus_emu_slots_offset(shape));
        emu->inboxes = base + torus_emu_inboxes_offset(shape);
        /* Either would fill the file's holes with real memory. */
        madvise(base, emu->size, MADV_DONTDUMP);
        madvise(base, emu->size, MADV_NOHUGEPAGE);
    }

    return 0;
}

static void torus_emu_header_init(torus_emu_header_t *header,
                                  const torus_emu_params_t *params)
{
    header->shape    = params->shape;
    header->seed     = params->seed;
    header->hardware = params->hardware;
    torus_emu_rules_set(&header->rules, &params->link);
    header->magic = TORUS_EMU_MAGIC;
}

static int torus_emu_make_simulated(torus_emu_t *emu,
                                    const torus_emu_params_t *params)
{
    int ret = torus_emu_map(emu, &params->shape);

    if (ret != 0) {
        return ret;
    }

    torus_emu_header_init(emu->header, params);
    emu->header->id  = params->seed;
    emu->random      = params->seed;
    emu->arrival_cb  = params->arrival_cb;
    emu->arrival_arg = params->arrival_arg;
    emu->nics        = calloc(TORUS_EMU_SLOTS, sizeof(torus_emu_nic_t *));
    return (emu->nics != NULL) ? 0 : -ENOMEM;
}

static int torus_emu_make(torus_emu_t *emu, const torus_emu_params_t *params)
{
    char name[sizeof(TORUS_EMU_FILE_PREFIX) + TORUS_EMU_NAME_MAX];
    unsigned index;
    uint64_t id;
    int ret;

    snprintf(name, sizeof(name), TORUS_EMU_FILE_PREFIX "%s",
             params->name ?: "");
    emu->fd = memfd_create(name, MFD_CLOEXEC);
    if ((emu->fd < 0) || (fchmod(emu->fd, S_IRUSR | S_IWUSR) != 0) ||
        (ftruncate(emu->fd, (off_t)torus_emu_file_size(&params->shape)) != 0) ||
        (getrandom(&id, sizeof(id), 0) < 0)) {
        return -errno;
    }

    ret = torus_emu_map(emu, &params->shape);
    if (ret != 0) {
        return ret;
    }

    for (index = 0; index < TORUS_EMU_SLOTS; ++index) {
        torus_emu_slot_init(&emu->slots[index]);
    }

    emu->header->id    = id;
    emu->header->netns = torus_emu_netns();
    torus_emu_header_init(emu->header, params);
    return 0;
}

static int torus_emu_map_existing(torus_emu_t *emu)
{
    uint64_t netns = torus_emu_netns();
    torus_emu_header_t header;
    struct stat info;

    if ((pread(emu->fd, &header, sizeof(header), 0) != sizeof(header)) ||
        (header.magic != TORUS_EMU_MAGIC) || (fstat(emu->fd, &info) != 0) ||
        ((size_t)info.st_size != torus_emu_file_size(&header.shape))) {
        return -EINVAL;
    }

    /* Its sockets would be out of sight, and their owners taken for dead. */
    if ((header.netns != netns) && (header.netns != 0) && (netns != 0)) {
        return -EXDEV;
    }

    return torus_emu_map(emu, &header.shape);
}

static int torus_emu_join(torus_emu_t *emu, const char *path, bool keep_file)
{
    int ret;

    emu->fd = open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (emu->fd < 0) {
        return -errno;
    }

    ret         = torus_emu_map_existing(emu);
    emu->joined = (ret == 0);
    if (!emu->joined || !keep_file) {
        close(emu->fd);
        emu->fd = -1;
    }

    return ret;
}

int torus_emu_attach(const char *path, torus_emu_t **emu_p)
{
    torus_emu_t *emu = torus_emu_handle_create();
    int ret;

    if (emu == NULL) {
        return -ENOMEM;
    }

    ret = torus_emu_join(emu, path, false);
    if (ret != 0) {
        torus_emu_detach(emu);
        return ret;
    }

    *emu_p = emu;
    return 0;
}

/* Whether a descriptor's entry in /proc is this user's torus of that name. */
static bool torus_emu_file_has_name(const char *path, const char *name)
{
    char wanted[TORUS_EMU_NAME_MAX + 64], found[sizeof(wanted)] = "";
    struct stat info;

    snprintf(wanted, sizeof(wanted),
             "/memfd:" TORUS_EMU_FILE_PREFIX "%s (deleted)", name);
    return (readlink(path, found, sizeof(found) - 1) > 0) &&
           (strcmp(found, wanted) == 0) && (stat(path, &info) == 0) &&
           (info.st_uid == geteuid());
}

static bool torus_emu_join_by_name(torus_emu_t *emu, const char *name)
{
    glob_t files = {0};
    size_t i;

    glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &files);
    for (i = 0; (i < files.gl_pathc) && !emu->joined; ++i) {
        if (torus_emu_file_has_name(files.gl_pathv[i], name)) {
            torus_emu_join(emu, files.gl_pathv[i], true);
        }
    }

    globfree(&files);
    return emu->joined;
}

int torus_emu_find(const char *name, torus_emu_t **emu_p)
{
    torus_emu_t *emu = torus_emu_handle_create();

    if (emu == NULL) {
        return -ENOMEM;
    }

    /* A torus without a name has an empty one. */
    if ((name[0] == '\0') || !torus_emu_join_by_name(emu, name)) {
        torus_emu_detach(emu);
        return -ENOENT;
    }

    *emu_p = emu;
    return 0;
}

/* Returns a descriptor whose closing unlocks the name, or a negated errno. */
static int torus_emu_name_lock(const char *name)
{
    char socket_name[TORUS_EMU_NAME_MAX + 32];
    unsigned tries;
    int fd;

    snprintf(socket_name, sizeof(socket_name), "user-%u/%s", geteuid(), name);
    for (tries = 0; tries < TORUS_EMU_NAME_LOCK_TRIES; ++tries) {
        fd = torus_emu_socket_bind(socket_name);
        if (fd != -EADDRINUSE) {
            return fd;
        }

        usleep(TORUS_EMU_NAME_LOCK_PAUSE_US);
    }

    return -EBUSY;
}

static int torus_emu_make_or_join(torus_emu_t *emu,
                                  const torus_emu_params_t *params)
{
    int lock, ret;

    if (params->arrival_cb != NULL) {
        return torus_emu_make_simulated(emu, params);
    }

    if (params->name == NULL) {
        return torus_emu_make(emu, params);
    }

    lock = torus_emu_name_lock(params->name);
    if (lock < 0) {
        return lock;
    }

    ret = torus_emu_join_by_name(emu, params->name)
                  ? 0
                  : torus_emu_make(emu, params);
    close(lock);
    return ret;
}

static const char *torus_emu_params_check(const torus_emu_params_t *params)
{
    if ((params->name != NULL) &&
        ((params->name[0] == '\0') ||
         (strlen(params->name) > TORUS_EMU_NAME_MAX))) {
        return "a torus's name must have from 1 to 64 characters";
    }

    if (params->hardware.lossless &&
        ((params->link.loss > 0) || (params->link.duplication > 0) ||
         (params->link.max_packet > 0))) {
        return "a lossless torus cannot lose or repeat packets";
    }

    return torus_emu_link_params_check(&params->link);
}

static int torus_emu_shape_check(const torus_emu_t *emu,
                                 const torus_emu_params_t *params, char *error)
{
    char found[TORUS_SHAPE_TEXT_MAX], wanted[TORUS_SHAPE_TEXT_MAX];

    torus_shape_format(&emu->shape, found);
    torus_shape_format(&params->shape, wanted);
    if (strcmp(found, wanted) != 0) {
        snprintf(error, TORUS_EMU_ERROR_MAX,
                 "the emulated torus '%s' is running as %s, not %s",
                 params->name, found, wanted);
        return -EEXIST;
    }

    if (memcmp(emu->shape.wrap, params->shape.wrap,
               emu->shape.ndims * sizeof(bool)) != 0) {
        snprintf(error, TORUS_EMU_ERROR_MAX,
                 "the emulated torus '%s' is running with other dimensions "
                 "wrapped",
                 params->name);
        return -EEXIST;
    }

    if (emu->header->hardware.lossless != params->hardware.lossless) {
        snprintf(error, TORUS_EMU_ERROR_MAX,
                 "the emulated torus '%s' is running, and is %slossless",
                 params->name, params->hardware.lossless ? "not " : "");
        return -EEXIST;
    }

    return 0;
}

int torus_emu_create(const torus_emu_params_t *params, torus_emu_t **emu_p,
                     char error[TORUS_EMU_ERROR_MAX])
{
    const char *problem = torus_emu_params_check(params);
    torus_emu_t *emu;
    int ret;

    if (problem != NULL) {
        snprintf(error, TORUS_EMU_ERROR_MAX, "%s", problem);
        return -EINVAL;
    }

    emu = torus_emu_handle_create();
    ret = (emu != NULL) ? torus_emu_make_or_join(emu, params) : -ENOMEM;
    if (ret != 0) {
        snprintf(error, TORUS_EMU_ERROR_MAX,
                 "cannot make an emulated torus: %s%s", strerror(-ret),
                 (ret == -ENOMEM) ? " (it needs 17 GiB of address space)" : "");
        goto err_detach;
    }

    if (emu->joined) {
        ret = torus_emu_shape_check(emu, params, error);
        if (ret != 0) {
            goto err_detach;
        }
    }

    if (emu->fd >= 0) {
        snprintf(emu->path, sizeof(emu->path), "/proc/%d/fd/%d", getpid(),
                 emu->fd);
    }

    *emu_p = emu;
    return 0;

err_detach:
    if (emu != NULL) {
        torus_emu_detach(emu);
    }
    return ret;
}

const char *torus_emu_path(const torus_emu_t *emu)
{
    return emu->path;
}

uint64_t torus_emu_id(const torus_emu_t *emu)
{
    return emu->header->id;
}

const torus_shape_t *torus_emu_shape(const torus_emu_t *emu)
{
    return &emu->shape;
}

torus_emu_hardware_t torus_emu_hardware(const torus_emu_t *emu)
{
    return emu->header->hardware;
}

unsigned torus_emu_next_node(torus_emu_t *emu)
{
    return atomic_fetch_add(&emu->header->next_node, 1) %
           torus_shape_nodes(&emu->shape);
}
