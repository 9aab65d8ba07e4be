/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * Memory as views: each place keeps all its stores, and each thread the oldest
 * of them that it may still read. Releasing attaches the thread's view to a
 * store, and acquiring takes it over.
 */

#include "internal.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

namespace {

constexpr size_t MAX_PLACES = 48;

using clocks = std::array<uint16_t, MODEL_MAX_THREADS>;

template <typename T> void raise_to(T &to, const T &from)
{
    std::transform(to.begin(), to.end(), from.begin(), to.begin(),
                   [](auto a, auto b) { return std::max(a, b); });
}

struct view {
    std::array<uint8_t, MAX_PLACES> oldest; /* By place */
    clocks after; /* The accesses of each thread that happen before */

    void join(const view &other)
    {
        raise_to(oldest, other.oldest);
        raise_to(after, other.after);
    }
};

struct store {
    uint64_t value;
    view released;
};

struct place {
    const volatile void *address;
    std::vector<store> stores;
    clocks reads[2], writes[2]; /* The latest: plain, and atomic */
};

struct thread {
    view now;
    view fenced;   /* As at its last releasing fence */
    view pending;  /* For its next acquiring fence */
    uint64_t past; /* A hash of all that it has done and seen */
};

std::vector<place> places;
std::array<thread, MODEL_MAX_THREADS> threads;
decltype(view::oldest) total_order; /* Of what is sequentially consistent */
const model_site_t *weak_site;
bool concurrent;

uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return (hash ^ (hash >> 29)) + 1;
}

/* By address, since two runs may meet the places in different orders. */
uint64_t hash_of(const decltype(view::oldest) &oldest)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < places.size(); ++i) {
        if (oldest[i] > 0) {
            hash += mix(mix(0, reinterpret_cast<uintptr_t>(places[i].address)),
                        oldest[i]);
        }
    }
    return hash;
}

thread &self()
{
    return threads[model_thread()];
}

void note_step(thread &actor)
{
    actor.past = mix(actor.past, hash_of(actor.now.oldest));
}

int order_of(const model_site_t &site)
{
    return ((weak_site != nullptr) &&
            (strcmp(site.function, weak_site->function) == 0) &&
            (strcmp(site.operation, weak_site->operation) == 0))
                   ? __ATOMIC_RELAXED
                   : site.order;
}

bool acquires(int order)
{
    return (order != __ATOMIC_RELAXED) && (order != __ATOMIC_RELEASE);
}

bool releases(int order)
{
    return order >= __ATOMIC_RELEASE;
}

void require_after(const clocks &accesses)
{
    for (unsigned i = 0; concurrent && (i < MODEL_MAX_THREADS); ++i) {
        model_require(accesses[i] <= self().now.after[i], "no data race");
    }
}

/* Finds the place, and checks the access against the earlier ones. */
size_t access(const volatile void *address, bool atomic, bool writes)
{
    size_t index = std::find_if(places.begin(), places.end(),
                                [=](auto &p) { return p.address == address; }) -
                   places.begin();

    if (index == places.size()) {
        model_require(index < MAX_PLACES, "the scenario is small");
        places.push_back({address, {store{}}, {}, {}});
    }

    place &found = places[index];
    for (const bool other_atomic : {false, true}) {
        if (!atomic || !other_atomic) {
            require_after(found.writes[other_atomic]);
            require_after(writes ? found.reads[other_atomic] : clocks{});
        }
    }

    if (concurrent) {
        (writes ? found.writes : found.reads)[atomic][model_thread()] =
                ++self().now.after[model_thread()];
    }
    return index;
}

uint64_t take(size_t index, unsigned which, int order)
{
    const store &taken = places[index].stores[which];

    self().now.oldest[index] = which;
    (acquires(order) ? self().now : self().pending).join(taken.released);
    note_step(self());
    return taken.value;
}

void put(size_t index, uint64_t value, int order, view released = {})
{
    std::vector<store> &stores = places[index].stores;

    if (!concurrent) {
        stores.back().value = value;
        return;
    }

    self().now.oldest[index] = stores.size();
    if (order == __ATOMIC_SEQ_CST) {
        total_order[index] = stores.size();
    }

    released.join(releases(order) ? self().now : self().fenced);
    stores.push_back({value, released});
    note_step(self());
}

unsigned latest(size_t index)
{
    return places[index].stores.size() - 1;
}

void fence(thread &actor, int order)
{
    if (acquires(order)) {
        actor.now.join(actor.pending);
    }

    if (order == __ATOMIC_SEQ_CST) {
        raise_to(actor.now.oldest, total_order);
        total_order = actor.now.oldest;
    }

    if (releases(order)) {
        actor.fenced = actor.now;
    }

    note_step(actor);
}

} // namespace


void model::reset(const model_site_t *weakened)
{
    places.clear();
    threads     = {};
    total_order = {};
    weak_site   = weakened;
    concurrent  = false;
}

void model::start()
{
    concurrent = true;
}

void model::join()
{
    concurrent = false;
}

uint64_t model::fingerprint()
{
    uint64_t hash = hash_of(total_order);

    for (const thread &each : threads) {
        hash = mix(mix(hash, 0), each.past);
    }
    return hash;
}

uint64_t model_read(const void *address)
{
    const size_t index = access(address, false, false);

    return take(index, latest(index), __ATOMIC_RELAXED);
}

void model_write(const void *address, uint64_t value)
{
    put(access(address, false, true), value, __ATOMIC_RELAXED);
}

uint64_t model_load(const volatile void *address, model_site_t site)
{
    model::interleave();

    const int order    = order_of(site);
    const size_t index = access(address, true, false);
    unsigned oldest    = concurrent ? self().now.oldest[index] : latest(index);

    if (order == __ATOMIC_SEQ_CST) {
        oldest = std::max<unsigned>(oldest, total_order[index]);
    }

    return take(index,
                latest(index) - model::choose(1 + latest(index) - oldest),
                order);
}

void model_store(const volatile void *address, uint64_t value,
                 model_site_t site)
{
    model::interleave();
    put(access(address, true, true), value, order_of(site));
}

uint64_t model_modify(const volatile void *address, uint64_t keep, uint64_t add,
                      model_site_t site)
{
    model::interleave();

    const size_t index = access(address, true, true);
    const uint64_t old = take(index, latest(index), order_of(site));

    /* It continues the release sequence */
    put(index, (old & keep) + add, order_of(site),
        places[index].stores.back().released);
    return old;
}

void model_fence(model_site_t site)
{
    model::interleave();
    fence(self(), order_of(site));
}

void model_membarrier(model_site_t site)
{
    model_fence(site);
    for (thread &each : threads) {
        fence(each, order_of(site));
    }
    fence(self(), order_of(site));
}
