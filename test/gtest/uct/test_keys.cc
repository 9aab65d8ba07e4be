/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* The target checks each access itself, whatever the initiator's key says. */

#include "fixture.h"

namespace {

class keys : public uct_pair {
protected:
    /* A refused get or fetch fails alone. A refused put or posted atomic has no
     * completion, and fails its endpoint. */
    void expect_refusals(const memory &target, const packed_key &packed,
                         uint64_t place)
    {
        const bytes before = target.contents();
        const remote_key key(packed);
        const uint64_t untouched = 77;
        uint64_t word            = untouched;
        completion fetched;

        EXPECT_EQ(UCS_ERR_INVALID_ADDR, a->retry([&] {
            return uct_ep_get_short(ep, &word, 8, place, key);
        }));
        EXPECT_EQ(UCS_ERR_INVALID_ADDR,
                  fetched.await(*a,
                                uct_ep_atomic64_fetch(ep, UCT_ATOMIC_OP_SWAP, 1,
                                                      &word, place, key,
                                                      &fetched)));
        EXPECT_EQ(untouched, word);
        EXPECT_OK(a->flush(ep));
        EXPECT_TRUE(a->errors.empty());

        expect_endpoint_fails([&](uct_ep_h doomed) {
            return uct_ep_put_short(doomed, &word, 8, place, key);
        });
        expect_endpoint_fails([&](uct_ep_h doomed) {
            return uct_ep_atomic64_post(doomed, UCT_ATOMIC_OP_ADD, 1, place,
                                        key);
        });
        expect_endpoint_fails([&](uct_ep_h doomed) {
            return uct_ep_atomic64_fetch(doomed, UCT_ATOMIC_OP_ADD, 1, &word,
                                         place, key, nullptr);
        });
        EXPECT_EQ(before, target.contents());
        EXPECT_OK(a->send(ep, 1)) << "another endpoint to that peer";
    }

    void
    expect_endpoint_fails(const std::function<ucs_status_t(uct_ep_h)> &access)
    {
        uct_ep_h doomed = a->connect(b->addr);

        ASSERT_FALSE(UCS_STATUS_IS_ERR(access(doomed)));
        ASSERT_TRUE(progress_until([&] { return !a->errors.empty(); }));
        EXPECT_EQ(std::vector{UCS_ERR_CONNECTION_RESET}, a->errors);
        EXPECT_EQ(UCS_ERR_CONNECTION_RESET, a->flush(doomed));
        a->errors.clear();
    }
};

TEST_P(keys, wrong_secret)
{
    const memory target(*b, 8);
    packed_key packed = target.packed;

    packed.secret ^= UINT64_C(1) << 50;
    expect_refusals(target, packed, target.at());
}

TEST_P(keys, key_of_another_domain)
{
    const memory target(*b, 8), own(*a, 8);

    expect_refusals(own, own.packed, own.at());
}

TEST_P(keys, wrong_bounds)
{
    const memory target(*b, 12);
    packed_key packed = target.packed;

    packed.length += 4;
    expect_refusals(target, packed, target.at(8));
}

TEST_P(keys, wrong_rights)
{
    const memory target(*b, 8, memory::REGISTERED,
                        UCT_MD_MEM_ACCESS_LOCAL_READ);
    packed_key packed = target.packed;

    packed.rights = UCT_MD_MEM_ACCESS_ALL;
    expect_refusals(target, packed, target.at());
}

TEST_P(keys, deregistered)
{
    memory target(*b, 8);

    target.deregister();
    const memory successor(*b, 8);
    expect_refusals(target, target.packed, target.at());
}

TEST_P(keys, flush_tells_of_a_refused_put)
{
    memory target(*b, 8);
    const remote_key key(target.packed);
    const uint64_t word = 1;

    target.deregister();
    ASSERT_OK(uct_ep_put_short(ep, &word, 8, target.at(), key));
    EXPECT_EQ(UCS_ERR_CONNECTION_RESET, a->flush(ep));
}

/* What the owner writes afterwards must not be read, on any path. */
TEST_P(keys, deregistered_during_a_get)
{
    memory target(*b, 32 << 20);
    const remote_key key(target.packed);
    bytes data(target.size);
    completion got;

    memset(target.data, 1, target.size);
    const ucs_status_t started = start_get(ep, data, target.at(), key, &got);
    for_a_while([&] { b->progress(); }, 2);
    target.deregister();
    memset(target.data, 2, target.size);

    const ucs_status_t status = got.await(*a, started);
    EXPECT_EQ((data.back() == 1) ? UCS_OK : UCS_ERR_INVALID_ADDR, status);
    EXPECT_EQ(nullptr, memchr(data.data(), 2, data.size()));
}

TEST_P(keys, no_named_right_means_put_and_get)
{
    const memory target(*b, 8, memory::REGISTERED,
                        UCT_MD_MEM_ACCESS_REMOTE_ATOMIC);
    const remote_key key(target.packed);
    const uint64_t word = 5;

    ASSERT_OK(uct_ep_put_short(ep, &word, 8, target.at(), key));
    ASSERT_OK(a->flush(ep));
    EXPECT_EQ(word, target.word());
}

TEST_P(keys, pointers_to_allocated_memory_only)
{
    const memory allocated(*b, 65536, memory::ALLOCATED), registered(*b, 8);
    remote_key key(allocated.packed), other_key(registered.packed);
    void *pointer;

    ASSERT_OK(key.pointer(allocated.at(8), &pointer));
    *static_cast<uint64_t *>(pointer) = 9;
    EXPECT_EQ(9U, allocated.word(1));
    EXPECT_EQ(UCS_ERR_INVALID_ADDR,
              key.pointer(allocated.at(allocated.size), &pointer));
    EXPECT_EQ(UCS_ERR_UNREACHABLE,
              other_key.pointer(registered.at(), &pointer));
}

ON_BOTH_DEVICES(keys);

} // namespace
