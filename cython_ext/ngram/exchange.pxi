# Word classes by the exchange algorithm (Kneser and Ney, 1993).

cdef enum:
    TABLED_COUNTS = 1 << 16


cdef class Exchange:
    """Moves words between classes to raise the likelihood of a class bigram model.

    That is Σ f(N(a, b)) - 2 Σ f(N(a)), over classes a and b, with f(n) = n log n.
    """

    cdef int classes, largest
    cdef vector[int] class_of, sizes
    cdef vector[vector[int]] followers, leaders  # by word: one entry for each occurrence
    cdef vector[long] pairs, totals  # N(a, b) and N(a)
    cdef vector[long] after, before  # the current word's neighbours, counted by class
    cdef vector[int] after_classes, before_classes
    cdef long repeats  # how often it follows itself
    cdef vector[double] table

    def __cinit__(self, tokens, int words, int classes, int largest):
        """Starts with words dealt out in turn. No class will outgrow `largest`, or become empty."""
        cdef Py_ssize_t count = len(tokens), i
        cdef const int* ids = ids_of(tokens, count, 0, words)
        cdef int word, follower
        if not 0 < classes <= words:
            raise ValueError("there must be a word for each class")
        self.classes, self.largest = classes, largest
        self.class_of = [word % classes for word in range(words)]
        self.sizes = np.bincount(self.class_of).tolist()
        self.followers.resize(words)
        self.leaders.resize(words)
        self.pairs.resize(<size_t>classes * classes)
        self.totals.resize(classes)
        self.after.resize(classes)
        self.before.resize(classes)
        for i in range(count):
            word, follower = ids[i], ids[(i + 1) % count]
            self.followers[word].push_back(follower)
            self.leaders[follower].push_back(word)
            self.pair(self.class_of[word], self.class_of[follower])[0] += 1
            self.totals[self.class_of[word]] += 1
        self.table.push_back(0)
        for i in range(1, TABLED_COUNTS):
            self.table.push_back(i * log(i))

    cdef inline long* pair(self, size_t first, size_t second) noexcept:
        return &self.pairs[first * self.classes + second]

    cdef inline double growth(self, long count, long added) noexcept:
        """f(count + added) - f(count)."""
        cdef long grown = count + added
        if grown < TABLED_COUNTS:
            return self.table[grown] - self.table[count]
        return grown * log(grown) - (count * log(count) if count else 0)

    cdef long tally(
        self, int word, vector[int]& neighbours, vector[long]& counts, vector[int]& seen
    ) except -1:
        cdef int other, group
        cdef long repeats = 0
        for group in seen:
            counts[group] = 0
        seen.clear()
        for other in neighbours:
            if other == word:
                repeats += 1
                continue
            group = self.class_of[other]
            if not counts[group]:
                seen.push_back(group)
            counts[group] += 1
        return repeats

    cdef void place(self, int word, int group, int sign) noexcept:
        cdef int other
        for other in self.after_classes:
            self.pair(group, other)[0] += sign * self.after[other]
        for other in self.before_classes:
            self.pair(other, group)[0] += sign * self.before[other]
        self.pair(group, group)[0] += sign * self.repeats
        self.totals[group] += sign * <long>self.followers[word].size()
        self.sizes[group] += sign

    cdef double gain(self, int word, int group) noexcept:
        cdef int other
        cdef double gain = self.growth(
            self.pair(group, group)[0], self.after[group] + self.before[group] + self.repeats
        )
        for other in self.after_classes:
            if other != group:
                gain += self.growth(self.pair(group, other)[0], self.after[other])
        for other in self.before_classes:
            if other != group:
                gain += self.growth(self.pair(other, group)[0], self.before[other])
        return gain - 2 * self.growth(self.totals[group], self.followers[word].size())

    def sweep(self):
        """Offers each word its best class, and returns how many moved."""
        cdef int word, home, best, group, moved = 0
        cdef double best_gain, gain
        for word in range(<int>self.class_of.size()):
            PyErr_CheckSignals()
            home = best = self.class_of[word]
            if self.sizes[home] == 1:
                continue
            self.repeats = self.tally(word, self.followers[word], self.after, self.after_classes)
            self.tally(word, self.leaders[word], self.before, self.before_classes)
            self.place(word, home, -1)
            best_gain = self.gain(word, home)
            for group in range(self.classes):
                if group != home and self.sizes[group] < self.largest:
                    gain = self.gain(word, group)
                    if gain > best_gain + 1e-6:
                        best, best_gain = group, gain
            self.place(word, best, 1)
            self.class_of[word] = best
            moved += best != home
        return moved

    def assignment(self):
        return np.array(self.class_of, np.int32)
