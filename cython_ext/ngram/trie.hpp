// A word n-gram model as a sorted trie of packed records, read in place from a mapped file.
//
// Each block of the file is checked when it is first read. Nothing in it is trusted even then:
// every index is clamped, so that no file can make a look-up leave the table.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

namespace slm {

using std::uint32_t;
using std::uint64_t;

constexpr uint32_t NO_WORD = 0, START_WORD = 1, END_WORD = 2, UNKNOWN_WORD = 3;
constexpr int HIGHEST_ORDER = 64;
constexpr float UNLISTED = 1;  // the log probability of an n-gram that only starts longer ones
// A block's sum also covers the start of the next, so that one check serves any one record.
constexpr std::size_t BLOCK_BYTES = 4096, OVERLAP_BYTES = 32;
constexpr uint32_t SAMPLE_EVERY = 16;

template <class Value>
Value load(const unsigned char* at) {
    Value value;
    std::memcpy(&value, at, sizeof value);
    return value;
}

// One to one in each argument, so that a change to any one word changes the result.
inline uint64_t mixed(uint64_t digest, uint64_t more) {
    digest = (digest ^ more) * 0x9E3779B97F4A7C15ULL;
    return digest ^ digest >> 32;
}

inline uint64_t block_sum(const unsigned char* block, uint64_t number) {
    uint64_t lanes[4] = {number + 1, 2, 3, 4};
    for (std::size_t at = 0; at < BLOCK_BYTES + OVERLAP_BYTES; at += 32)
        for (int i = 0; i < 4; ++i) lanes[i] = mixed(lanes[i], load<uint64_t>(block + at + 8 * i));
    return mixed(mixed(mixed(mixed(0, lanes[0]), lanes[1]), lanes[2]), lanes[3]);
}

inline uint32_t first_slot(const char* word, std::size_t length, uint32_t slots) {
    uint64_t digest = length, rest = 0;
    for (; length >= 8; word += 8, length -= 8)
        digest = mixed(digest, load<uint64_t>(reinterpret_cast<const unsigned char*>(word)));
    while (length) rest = rest << 8 | static_cast<unsigned char>(word[--length]);
    return (mixed(mixed(digest, rest), 0) >> 32) * slots >> 32;
}

// The fast layout hashes the children of a context that has more than a few. The slots of records
// `begin` to `end` are from 2 `begin` to 2 `end`, so a level's slots can be written in one pass.
// A slot has a child's place among them, from 1, and in its spare bits more of the word's hash.
constexpr uint32_t MOST_SCANNED = 4, MOST_IN_SLOT = 0xFFFF;

struct ChildHash {
    std::size_t slot;
    uint32_t mark, mask;

    ChildHash(uint32_t word, uint32_t children) {
        const uint64_t digest = word * 0x9E3779B97F4A7C15ULL;
        slot = (digest >> 32) * children >> 31;
        mask = ~0u >> __builtin_clz(children) & MOST_IN_SLOT;
        mark = digest >> 16 & MOST_IN_SLOT & ~mask;
    }
};

inline void hash_children(const uint32_t* words, uint32_t children, std::uint16_t* slots) {
    for (uint32_t at = 0; at < children && children > MOST_SCANNED; ++at) {
        ChildHash hash(words[at], children);
        while (slots[hash.slot]) hash.slot = hash.slot + 1 == 2 * std::size_t{children} ? 0 : hash.slot + 1;
        slots[hash.slot] = hash.mark | (at % MOST_IN_SLOT + 1);
    }
}

// The n-grams of one order, sorted. A record has a word, a log probability, a backoff and the place
// of its first child. Values of under 32 bits are codes. With no pointer, the numbers of children
// are in unary: a 1 for each record, and then a 0 for each of its children.
struct TrieLevel {
    uint32_t count;
    int word_bits, logprob_bits, backoff_bits, pointer_bits;
    std::size_t bits;  // of a record
    std::size_t records, slots, unary, unary_words, samples;  // places in the table, and one size
    const float* logprobs;
    const float* backoffs;
};

// An n-gram as a context: its children, and its backoff. All zeros if the model lacks it.
struct Node {
    uint32_t begin, end;
    float backoff;
};

struct Query {
    const TrieLevel* level;
    uint32_t first, size, word;
    int row;
    float logprob;
    Node node;
};

class Trie {
  public:
    std::vector<TrieLevel> levels;
    std::size_t slots = 0, word_starts = 0, spellings = 0;  // places in the table
    uint32_t slot_count = 0, spelling_bytes = 0;
    bool is_fast = false;  // whether every field has 32 bits, and the levels have slots
    mutable bool is_damaged = false;

    void attach(const unsigned char* table, const uint64_t* sums, std::size_t blocks) {
        table_ = table;
        sums_ = sums;
        is_checked_.assign(blocks, 0);
    }

    void check(std::size_t place, std::size_t size) const {
        for (std::size_t at = place / BLOCK_BYTES; at * BLOCK_BYTES < place + size; ++at)
            checked(at * BLOCK_BYTES);
    }

    const char* spelling(uint32_t word, std::size_t* length) const {
        const uint64_t both = load<uint64_t>(checked(word_starts + 4 * std::size_t{word}));
        const uint32_t end = std::min<uint32_t>(both >> 32, spelling_bytes);
        const uint32_t start = std::min<uint32_t>(both, end);
        *length = end - start;
        if (*length > OVERLAP_BYTES) check(spellings + start, *length);
        return reinterpret_cast<const char*>(checked(spellings + start));
    }

    uint32_t word_id(const char* word, std::size_t length) const {
        uint32_t slot = first_slot(word, length, slot_count);
        for (uint32_t tries = 0; tries < slot_count; ++tries) {
            const uint32_t id = load<uint64_t>(checked(slots + 4 * std::size_t{slot}));
            if (id <= UNKNOWN_WORD || id >= levels[0].count) break;
            std::size_t own;
            const char* known = spelling(id, &own);
            if (own == length && !std::memcmp(known, word, length)) return id;
            slot = slot + 1 == slot_count ? 0 : slot + 1;
        }
        return UNKNOWN_WORD;
    }

    // A context is a node for each length of its last words, from one word up.
    int width() const { return levels.size() - 1; }

    void start(bool after_start_word, Node* context) const {
        std::fill_n(context, width(), Node{});
        if (after_start_word && width()) read(levels[0], START_WORD, context);
    }

    // `before` and `after` may be the same.
    double step(const Node* before, uint32_t word, Node* after, int* order) const {
        Query queries[HIGHEST_ORDER];
        const int count = width();
        for (int k = 0; k < count; ++k) ask(queries[k], k + 1, before[k], word, 0);
        Node own;
        double logprob = read(levels[0], word, &own);
        find(queries, count);
        *order = 1;
        for (int k = 0; k < count; ++k) {
            apply(queries[k], before[k], k + 2, &logprob, order);
            after[k] = own;
            own = queries[k].node;
        }
        return logprob;
    }

    // Running text, with END_WORD after each sentence. After NO_WORD there is no context.
    // The words go through each order together, so that their trips to memory overlap.
    void score(const uint32_t* words, std::size_t count, double* logprobs, int* orders) const {
        Node context[HIGHEST_ORDER], first[HIGHEST_ORDER], nodes[ROWS + 1];
        Query queries[ROWS];
        start(true, first);
        start(true, context);
        for (; count; words += ROWS, logprobs += ROWS, orders += ROWS) {
            const int rows = std::min<std::size_t>(count, ROWS);
            count -= rows;
            for (int row = 0; row < rows; ++row) {
                logprobs[row] = read(levels[0], words[row], nodes + row + 1);
                orders[row] = 1;
            }
            for (int k = 0; k < width(); ++k) {
                int asked = 0;
                nodes[0] = context[k];
                for (int row = 0; row < rows; ++row) {
                    if (words[row] == END_WORD) nodes[row + 1] = first[k];
                    if (nodes[row].begin < nodes[row].end) ask(queries[asked++], k + 1, nodes[row], words[row], row);
                    else logprobs[row] += nodes[row].backoff;
                }
                context[k] = nodes[rows];
                find(queries, asked);
                for (const Query* q = queries; q < queries + asked; ++q)
                    apply(*q, nodes[q->row], k + 2, logprobs + q->row, orders + q->row);
                std::fill_n(nodes, rows + 1, Node{});
                for (const Query* q = queries; q < queries + asked; ++q) nodes[q->row + 1] = q->node;
            }
        }
    }

    // By word id.
    void distribution(const Node* context, double* logprobs) const {
        const uint32_t words = levels[0].count;
        Node unused;
        for (uint32_t word = 0; word < words; ++word) logprobs[word] = values(levels[0], word, &unused);
        for (int k = 0; k < width(); ++k) {
            for (uint32_t word = 0; word < words; ++word) logprobs[word] += context[k].backoff;
            for (uint32_t at = context[k].begin; at < context[k].end; ++at) {
                const float logprob = values(levels[k + 1], at, &unused);
                if (logprob != UNLISTED) logprobs[word_at(k + 1, at)] = logprob;
            }
        }
    }

    // `rows` records of a level, from `first` on.  words: (rows, level + 1)
    void list(int level, uint32_t first, uint32_t rows, uint32_t* words, float* logprobs,
              float* backoffs) const {
        std::vector<uint32_t> places(rows);
        Node node;
        for (uint32_t row = 0; row < rows; ++row) {
            logprobs[row] = values(levels[level], places[row] = first + row, &node);
            backoffs[row] = node.backoff;
        }
        for (int k = level; k >= 0 && rows; --k) {
            for (uint32_t row = 0; row < rows; ++row)
                words[std::size_t{row} * (level + 1) + k] = word_at(k, places[row]);
            if (k) to_parents(levels[k - 1], places);
        }
    }

  private:
    static constexpr int ROWS = 128;
    const unsigned char* table_ = nullptr;
    const uint64_t* sums_ = nullptr;
    mutable std::vector<unsigned char> is_checked_;  // threads may race to set one, harmlessly

    const unsigned char* checked(std::size_t place) const {
        if (__builtin_expect(!is_checked_[place / BLOCK_BYTES], 0)) check_block(place / BLOCK_BYTES);
        return table_ + place;
    }

    __attribute__((noinline)) void check_block(std::size_t block) const {
        if (block_sum(table_ + block * BLOCK_BYTES, block) != sums_[block]) is_damaged = true;
        __atomic_store_n(&is_checked_[block], 1, __ATOMIC_RELEASE);
    }

    static uint32_t field(const unsigned char* record, std::size_t bit, int bits) {
        return load<uint64_t>(record + bit / 8) >> bit % 8 & ((uint64_t{1} << bits) - 1);
    }

    uint32_t field_at(const TrieLevel& level, uint32_t at, int skipped, int bits) const {
        const std::size_t bit = at * level.bits + skipped;
        return field(checked(level.records + bit / 8), bit % 8, bits);
    }

    uint32_t word_at(int k, uint32_t at) const {
        return k ? std::min(field_at(levels[k], at, 0, levels[k].word_bits), levels[0].count - 1) : at;
    }

    static float value(uint32_t code, int bits, const float* codebook) {
        if (bits < 32) return codebook[code];
        float exact;
        std::memcpy(&exact, &code, sizeof exact);
        return exact;
    }

    // Gives the log probability, and sets the backoff.
    float values(const TrieLevel& level, uint32_t at, Node* node) const {
        const std::size_t start = at * level.bits, bit = start % 8 + level.word_bits;
        const unsigned char* record = checked(level.records + start / 8);
        const uint32_t backoff = field(record, bit + level.logprob_bits, level.backoff_bits);
        node->backoff = value(backoff, level.backoff_bits, level.backoffs);
        return value(field(record, bit, level.logprob_bits), level.logprob_bits, level.logprobs);
    }

    void children(const TrieLevel& level, uint32_t at, Node* node) const {
        uint32_t begin = 0, end = 0;
        if (&level == &levels.back()) {
            node->begin = node->end = 0;
            return;
        }
        if (level.pointer_bits) {
            const int skipped = level.bits - level.pointer_bits;
            begin = field_at(level, at, skipped, level.pointer_bits);
            end = field_at(level, at + 1, skipped, level.pointer_bits);
        } else {
            const uint32_t sample = load<uint64_t>(checked(level.samples + at / SAMPLE_EVERY * std::size_t{4}));
            std::size_t word = std::min<std::size_t>(sample / 64, level.unary_words - 1);
            uint64_t bits = load<uint64_t>(checked(level.unary + 8 * word)) >> sample % 64 << sample % 64;
            for (uint32_t one = at - at % SAMPLE_EVERY; one <= at + 1; ++one, bits &= bits - 1) {
                while (!bits && word + 1 < level.unary_words)
                    bits = load<uint64_t>(checked(level.unary + 8 * ++word));
                begin = end;
                end = 64 * word + __builtin_ctzll(bits | uint64_t{1} << 63) - one;
            }
        }
        node->end = std::min(end, (&level + 1)->count);
        node->begin = std::min(begin, node->end);
    }

    float read(const TrieLevel& level, uint32_t at, Node* node) const {
        if (!is_fast) {
            children(level, at, node);
            return values(level, at, node);
        }
        const unsigned char* record = checked(place_of(level, at));
        *node = {};
        if (level.pointer_bits) {
            node->end = std::min(load<uint32_t>(record + 28), (&level + 1)->count);
            node->begin = std::min(load<uint32_t>(record + 12), node->end);
            node->backoff = load<float>(record + 8);
        }
        return load<float>(record + 4);
    }

    static std::size_t place_of(const TrieLevel& level, uint32_t at) {
        return level.records + at * level.bits / 8;
    }

    // Field by field, since copying a struct that was just written stalls the processor.
    void ask(Query& q, int k, const Node& context, uint32_t word, int row) const {
        q.level = &levels[k], q.first = context.begin, q.size = context.end - context.begin;
        q.word = word, q.row = row, q.logprob = UNLISTED, q.node = {};
        // Children are sorted and distinct, so a word is among the first `word` + 1. Common words
        // have small ids, and so are soon found.
        if (!is_fast) q.size = std::min(q.size, word + 1);
        if (is_fast && q.size > MOST_SCANNED) __builtin_prefetch(table_ + slot_of(q, ChildHash(word, q.size)));
        else fetch(q);
    }

    void fetch(const Query& q) const {
        __builtin_prefetch(table_ + place_of(*q.level, q.first + q.size / 2));
    }

    static std::size_t slot_of(const Query& q, const ChildHash& hash) {
        return q.level->slots + 4 * std::size_t{q.first} + 2 * hash.slot;
    }

    // Offers each record that the slots suggest, until one is taken. Says whether one was.
    template <class Take>
    bool probe(const Query& q, Take take) const {
        ChildHash hash(q.word, q.size);
        const std::size_t slots = 2 * std::size_t{q.size};
        for (std::size_t left = slots; left; --left) {
            const uint32_t value = load<std::uint16_t>(checked(slot_of(q, hash)));
            if (!value) break;
            if ((value & ~hash.mask) == hash.mark)
                for (uint32_t at = (value & hash.mask) - 1; at < q.size; at += MOST_IN_SLOT)
                    if (take(q.first + at)) return true;
            hash.slot = hash.slot + 1 == slots ? 0 : hash.slot + 1;
        }
        return false;
    }

    // All the records are fetched before any is read.
    void find_by_hash(Query* queries, int count) const {
        for (Query* q = queries; q < queries + count; ++q) {
            const auto fetch_record = [&](uint32_t at) {
                __builtin_prefetch(table_ + place_of(*q->level, at));
                __builtin_prefetch(table_ + place_of(*q->level, at + 2) - 1);
                return true;
            };
            if (q->size > MOST_SCANNED && !probe(*q, fetch_record)) q->size = 0;
        }
        for (Query* q = queries; q < queries + count; ++q) {
            const auto take = [&](uint32_t at) {
                if (load<uint32_t>(checked(place_of(*q->level, at))) != q->word) return false;
                q->logprob = read(*q->level, at, &q->node);
                return true;
            };
            if (q->size > MOST_SCANNED) probe(*q, take);
            else for (uint32_t at = 0; at < q->size && !take(q->first + at);) ++at;
        }
    }

    void find(Query* queries, int count) const {
        is_fast ? find_by_hash(queries, count) : find_by_halving(queries, count);
    }

    // Binary searches, a step of each in turn.
    void find_by_halving(Query* queries, int count) const {
        Query* open[ROWS];
        int left = 0;
        for (Query* q = queries; q < queries + count; ++q) {
            open[left] = q;
            left += q->size > 1;
        }
        for (int kept = 0; left; left = kept, kept = 0)
            for (int i = 0; i < left; ++i) {
                Query& q = *open[i];
                const uint32_t half = q.size / 2;
                const uint32_t word = field_at(*q.level, q.first + half, 0, q.level->word_bits);
                q.first += half & -uint32_t{word <= q.word};
                q.size -= half;
                fetch(q);
                open[kept] = &q;
                kept += q.size > 1;
            }
        for (Query* q = queries; q < queries + count; ++q)
            if (q->size && field_at(*q->level, q->first, 0, q->level->word_bits) == q->word)
                q->logprob = read(*q->level, q->first, &q->node);
    }

    // From the shortest contexts up, a listed n-gram replaces the score so far.
    static void apply(const Query& q, Node context, int length, double* logprob, int* order) {
        const bool is_listed = q.logprob != UNLISTED;
        *logprob = is_listed ? q.logprob : *logprob + context.backoff;
        *order = is_listed ? length : *order;
    }

    // The places ascend.
    void to_parents(const TrieLevel& level, std::vector<uint32_t>& places) const {
        uint32_t parent = 0;
        Node node;
        for (uint32_t size = level.count; size > 1; size -= size / 2) {
            children(level, parent + size / 2, &node);
            if (node.begin <= places[0]) parent += size / 2;
        }
        children(level, parent, &node);
        for (uint32_t& place : places) {
            while (node.end <= place && parent + 1 < level.count) children(level, ++parent, &node);
            place = parent;
        }
    }
};

}  // namespace slm
