// Kneser-Ney's counts and probabilities, in sequential passes over files, after one external sort.
//
// Each place in the text gives the n words from there on, and the word before. Once these are
// sorted, the n-grams of every order come in a trie's order, each with the distinct words that
// precede it. Those are its adjusted count. They also say which longer n-grams back off to it.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <system_error>
#include <vector>

#include "trie.hpp"

namespace slm {

constexpr uint32_t PRUNED = 1u << 31, MOST_COUNT = PRUNED - 1;
constexpr std::size_t BUFFER_VALUES = 1 << 15;

struct Interrupted {};

// Long work calls it now and then. It is negative if the work should stop.
struct Poll {
    int (*call)(void*);
    void* argument;
};

// Appends to a file. What has not been flushed is lost.
class Writer {
  public:
    explicit Writer(int file) : file_(file) {}

    void put(uint32_t value) {
        if (buffer_.size() == BUFFER_VALUES) flush();
        buffer_.push_back(value);
    }

    void put_float(float value) {
        uint32_t bits;
        std::memcpy(&bits, &value, sizeof bits);
        put(bits);
    }

    void flush() {
        const char* at = reinterpret_cast<const char*>(buffer_.data());
        for (ssize_t left = 4 * buffer_.size(), done; left; at += done, left -= done)
            if ((done = write(file_, at, left)) < 0) {
                if (errno != EINTR) throw std::system_error(errno, std::generic_category());
                done = 0;
            }
        buffer_.clear();
    }

  private:
    int file_;
    std::vector<uint32_t> buffer_;
};

class Reader {
  public:
    Reader(int file, Poll poll, off_t start = 0, std::size_t values = BUFFER_VALUES)
        : file_(file), poll_(poll), place_(start), buffer_(new uint32_t[values]), room_(values) {}

    uint32_t get() {
        if (at_ == size_) refill();
        return buffer_[at_++];
    }

    float get_float() {
        const uint32_t bits = get();
        float value;
        std::memcpy(&value, &bits, sizeof value);
        return value;
    }

  private:
    int file_;
    Poll poll_;
    off_t place_;
    std::unique_ptr<uint32_t[]> buffer_;
    std::size_t room_, at_ = 0, size_ = 0;

    void refill() {
        if (poll_.call(poll_.argument) < 0) throw Interrupted{};
        const ssize_t bytes = pread(file_, buffer_.get(), 4 * room_, place_);
        if (bytes < 4) throw std::system_error(bytes < 0 ? errno : EIO, std::generic_category());
        at_ = 0, size_ = bytes / 4, place_ += 4 * size_;
    }
};

// Sorts some sentences' n-grams into a run. Each has START_WORD before it and END_WORD after.
class RunSorter {
  public:
    RunSorter(const uint32_t* text, uint32_t size, int order)
        : text_(text), size_(size), order_(order) {}

    // A record has the word before, how much it shares with the last record, and the rest.
    void write(int file, Poll poll) {
        const uint32_t largest = *std::max_element(text_, text_ + size_);
        bits_ = 32 - __builtin_clz(largest);
        std::vector<uint32_t> ends(largest + 2), places(size_), last(order_), gram(order_);
        for (uint32_t at = 0; at < size_; ++at) ++ends[text_[at] + 1];
        for (uint32_t word = 0; word <= largest; ++word) ends[word + 1] += ends[word];
        for (uint32_t at = 0; at < size_; ++at) places[ends[text_[at]]++] = at;
        Writer out(file);
        std::vector<Item> items;
        for (uint32_t word = 0, first = 0; word <= largest; first = ends[word++]) {
            if (first >> 16 != ends[word] >> 16 && poll.call(poll.argument) < 0) throw Interrupted{};
            items.clear();
            items.reserve(ends[word] - first);
            for (uint32_t at = first; at < ends[word]; ++at) items.push_back({0, places[at]});
            if (word != END_WORD) sort(items.data(), items.data() + items.size(), 1);
            for (const Item& item : items) {
                const uint32_t* words = text_ + item.place;
                for (int k = 0; k < order_; ++k)
                    gram[k] = k && (gram[k - 1] == END_WORD || !gram[k - 1]) ? NO_WORD : words[k];
                const int shared = std::mismatch(gram.begin(), gram.end(), last.begin()).first - gram.begin();
                out.put(word == START_WORD ? NO_WORD : words[-1]);
                out.put(shared);
                for (int k = shared; k < order_; ++k) out.put(gram[k]);
                last.swap(gram);
            }
        }
        out.flush();
    }

  private:
    struct __attribute__((packed)) Item {
        uint64_t key;
        uint32_t place;
    };
    const uint32_t* text_;
    uint32_t size_;
    int order_, bits_ = 0;

    // They agree on their first `depth` words. As many more as fit make a key.
    void sort(Item* begin, Item* end, int depth) {
        if (end - begin < 2 || depth >= order_) return;
        const int words = std::min(64 / bits_, order_ - depth);
        for (Item* item = begin; item < end; ++item) {
            __builtin_prefetch(text_ + (item + std::min<std::ptrdiff_t>(8, end - item - 1))->place);
            const uint32_t* word = text_ + item->place + depth;
            uint64_t key = 0;
            bool is_over = false;
            for (int k = 0; k < words; ++k) {
                key = key << bits_ | (is_over ? NO_WORD : word[k]);
                is_over = is_over || word[k] == END_WORD;
            }
            item->key = key;
        }
        std::sort(begin, end, [](const Item& a, const Item& b) { return a.key < b.key; });
        for (Item* next; begin < end; begin = next) {
            for (next = begin + 1; next < end && next->key == begin->key;) ++next;
            if ((begin->key & ((uint64_t{1} << bits_) - 1)) > END_WORD) sort(begin, next, depth + words);
        }
    }
};

struct Run {
    int file;
    off_t start;
    uint32_t records;
};

// One order's n-grams, as files.
struct Order {
    int entries;  // word, adjusted count with PRUNED, children
    int before;   // for each entry, the distinct words before it
    uint64_t threshold;  // an n-gram that occurs no more often is pruned
    uint32_t count, kept;
    uint64_t counts_of_counts[4];
    std::vector<uint32_t> starts;  // by word: the first entry that starts with it
};

// Merges the runs, and writes each order's entries. Every word has a unigram.
class Counter {
  public:
    Counter(std::vector<Order>& orders, uint32_t words)
        : orders_(orders), order_(orders.size()), words_(words), last_(order_), open_(order_),
          stamps_(std::size_t{words} * order_) {
        for (Order& each : orders) {
            entries_.emplace_back(each.entries);
            before_.emplace_back(each.before);
        }
    }

    void count(const std::vector<Run>& runs, std::size_t buffer_values, Poll poll) {
        std::vector<Cursor> cursors;
        std::vector<Cursor*> heap;
        for (const Run& run : runs)
            cursors.push_back({Reader(run.file, poll, run.start, buffer_values), run.records, 0,
                               std::vector<uint32_t>(order_)});
        for (Cursor& each : cursors)
            if (each.advance()) heap.push_back(&each);
        const auto is_later = [](const Cursor* a, const Cursor* b) { return b->gram < a->gram; };
        std::make_heap(heap.begin(), heap.end(), is_later);
        while (!heap.empty()) {
            std::pop_heap(heap.begin(), heap.end(), is_later);
            add(heap.back()->gram, heap.back()->before);
            if (heap.back()->advance()) std::push_heap(heap.begin(), heap.end(), is_later);
            else heap.pop_back();
        }
        close_down_to(0);
        skip_to(words_);
        for (int k = 0; k < order_; ++k) entries_[k].flush(), before_[k].flush();
    }

  private:
    struct Cursor {
        Reader reader;
        uint32_t left, before;
        std::vector<uint32_t> gram;

        bool advance() {
            if (!left--) return false;
            before = reader.get();
            for (std::size_t k = reader.get(); k < gram.size(); ++k) gram[k] = reader.get();
            return true;
        }
    };
    struct Open {
        uint64_t occurrences;
        uint32_t preceding, children;
    };
    std::vector<Order>& orders_;
    int order_, length_ = 0;
    uint32_t words_;
    std::vector<uint32_t> last_;
    std::vector<Open> open_;
    std::vector<uint32_t> stamps_;  // (word, order): the entry that it last preceded, plus 1
    std::vector<Writer> entries_, before_;

    void add(const std::vector<uint32_t>& gram, uint32_t before) {
        int shared = 0;
        while (shared < length_ && gram[shared] == last_[shared]) ++shared;
        close_down_to(shared);
        if (!shared) skip_to(gram[0]);
        for (; length_ < order_ && gram[length_] != NO_WORD; ++length_) {
            last_[length_] = gram[length_];
            open_[length_] = {};
            if (length_) ++open_[length_ - 1].children;
        }
        for (int k = 0; k < length_; ++k) ++open_[k].occurrences;
        uint32_t* stamp = &stamps_[std::size_t{before} * order_];
        for (int k = std::min(length_, order_ - 1) - 1; before != NO_WORD && k >= 0; --k) {
            if (stamp[k] == orders_[k].count + 1) break;  // and so it has preceded the shorter ones
            stamp[k] = orders_[k].count + 1;
            ++open_[k].preceding;
            before_[k].put(before);
        }
    }

    void skip_to(uint32_t word) {
        for (Order& each : orders_) each.starts.resize(word + 1, each.count);
        while (orders_[0].count < word) write(0, orders_[0].count, {});
    }

    void close_down_to(int length) {
        for (; length_ > length; --length_) write(length_ - 1, last_[length_ - 1], open_[length_ - 1]);
    }

    void write(int k, uint32_t word, Open open) {
        Order& own = orders_[k];
        const bool is_raw = k + 1 == order_ || last_[0] == START_WORD;
        uint32_t count = is_raw ? std::min<uint64_t>(open.occurrences, MOST_COUNT) : open.preceding;
        if (word == START_WORD) count = 0;
        const bool is_pruned = own.threshold && open.occurrences <= own.threshold && (k || word > UNKNOWN_WORD);
        if (own.count++ == MOST_COUNT - 1) throw std::overflow_error("too many n-grams");
        own.kept += !is_pruned;
        if (count && count <= 4) ++own.counts_of_counts[count - 1];
        entries_[k].put(word);
        entries_[k].put(count | PRUNED * is_pruned);
        entries_[k].put(open.children);
    }
};

// For the entries of `longer` from `first` on, the probability of each without its first word.
// Those that start with one word are in the order of the rest, so nothing needs sorting.
inline void spread(const Order& shorter, int probabilities, const Order& longer, bool are_unigrams,
                   uint32_t first, uint32_t size, float* out, Poll poll) {
    Reader entries(shorter.entries, poll), before(shorter.before, poll), own(probabilities, poll);
    std::vector<uint32_t> next = longer.starts;
    const uint32_t after_starts = are_unigrams ? 0 : shorter.starts[END_WORD];
    for (uint32_t at = 0; at < shorter.count; ++at) {
        entries.get();
        uint32_t count = entries.get() & MOST_COUNT;
        entries.get();
        const float probability = own.get_float();
        for (; count && at >= after_starts; --count)
            if (const uint32_t place = next[before.get()]++ - first; place < size) out[place] = probability;
    }
}

// Writes the entries' probabilities; and for each context, its backoff and the children it keeps.
// A pruned n-gram gives its whole count to the backoff, as in lmplz.
inline void interpolate(int context_file, uint32_t contexts, int entry_file, int lower_file,
                        const double* discounts, int probability_file, int backoff_file, Poll poll) {
    Reader parents(context_file, poll), entries(entry_file, poll), lower(lower_file, poll);
    Writer probabilities(probability_file), backoffs(backoff_file);
    std::vector<double> shares;
    while (contexts--) {
        parents.get(), parents.get();
        shares.resize(parents.get());
        double total = 0, taken = 0;
        uint32_t kept = 0;
        for (double& share : shares) {
            entries.get();
            const uint32_t marked = entries.get(), count = marked & MOST_COUNT;
            entries.get();
            const double discount = marked & PRUNED ? count : discounts[std::min(count, 3u)];
            share = count - discount;
            total += count, taken += discount, kept += !(marked & PRUNED);
        }
        const double passed_down = total ? taken / total : 1;
        for (double share : shares)
            probabilities.put_float(share / std::max(total, 1.0) + passed_down * lower.get_float());
        backoffs.put_float(std::log(passed_down));
        backoffs.put(kept);
    }
    probabilities.flush(), backoffs.flush();
}

}  // namespace slm
