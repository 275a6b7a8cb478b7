# Weighted derivations: all that a trainer sees of a corpus.

cdef enum:
    PREDICTOR, TAGGER, CONSTRUCTOR, ROLES

ROLE_NUMBERS = {"predictor": PREDICTOR, "tagger": TAGGER, "constructor": CONSTRUCTOR}

cdef struct Event:
    int top
    int token  # the word being predicted or tagged, as a position in the corpus
    int outcome  # a tag or a move; the predictor's is looked up from `token`
    float weight

# Where a parse stood before one of its numbers was read.
cdef struct Place:
    int top, words
    bint between_words
    int word_event, event  # the events that the number made; -1 for none


cdef class Derivations:
    """Sentences, each with one or more weighted parses.

    Nodes hold positions in the corpus, not word ids, so one set of derivations serves any reading
    of the words, such as one with some made unknown. The words are then given as one array:
    <none>, <s>, </s>, and every sentence's words in turn.
    """

    cdef MoveTable moves
    cdef Nodes nodes
    cdef vector[vector[Event]] events  # by role
    cdef vector[vector[int]] starts  # by role: each sentence's first event
    cdef vector[int] first_nodes, first_tokens  # by sentence; the last has one more
    cdef readonly int tokens

    def __cinit__(self, MoveTable moves not None):
        self.moves = moves
        self.tokens = END_WORD + 1
        self.first_tokens.push_back(self.tokens)
        self.events.resize(ROLES)
        self.starts.assign(ROLES, vector[int](1, 0))
        reset(self.nodes)

    def __len__(self):
        return self.starts[PREDICTOR].size() - 1

    def add(self, int length, parses):
        """Adds a sentence, given (numbers, weight) pairs: for each word a tag, moves and null.

        An event that several parses share, with all that came before it, stands once.
        """
        cdef vector[Place] path
        cdef vector[int] numbers, last
        cdef size_t shared
        cdef int role, first_node = self.nodes.size()
        path.push_back(Place(START, 0, True, -1, -1))
        try:
            for parse, weight in sorted((list(parse), weight) for parse, weight in parses):
                numbers, shared = parse, 0
                while shared < min(last.size(), numbers.size()) and last[shared] == numbers[shared]:
                    shared += 1
                self.follow(path, numbers, shared, length, weight)
                last = numbers
        except ValueError:
            for role in range(ROLES):
                self.events[role].resize(self.starts[role].back())
            raise
        self.tokens += length
        self.first_nodes.push_back(first_node)
        self.first_tokens.push_back(self.tokens)
        for role in range(ROLES):
            self.starts[role].push_back(self.events[role].size())

    cdef int record(self, int role, int top, int token, int outcome) except -1:
        self.events[role].push_back(Event(top, token, outcome, 0))
        return self.events[role].size() - 1

    cdef int follow(
        self, vector[Place]& path, vector[int]& numbers, size_t shared, int length, float weight
    ) except -1:
        """Replays what is new in a parse, and adds its weight to every event on its path."""
        cdef size_t i
        cdef int role
        cdef Place* place
        path.resize(shared + 1)
        for i in range(shared, numbers.size()):
            path.push_back(self.step(&path[i], numbers[i], length))
        place = &path.back()
        if not place.between_words or place.words != length:
            raise ValueError("a parse ends before its sentence")
        if place.word_event < 0:
            place.word_event = self.record(PREDICTOR, place.top, END_WORD, 0)
        for i in range(path.size()):
            place = &path[i]
            if place.word_event >= 0:
                self.events[PREDICTOR][place.word_event].weight += weight
            if place.event >= 0:
                role = TAGGER if place.between_words else CONSTRUCTOR
                self.events[role][place.event].weight += weight
        return 0

    cdef Place step(self, Place* here, int number, int length) except *:
        cdef int token = self.tokens + here.words, top = here.top
        cdef Legal legal
        if here.between_words:
            if here.words == length or not 0 <= number < self.moves.tags:
                raise ValueError("a parse has an unknown tag, or too many words")
            if here.word_event < 0:
                here.word_event = self.record(PREDICTOR, top, token, 0)
            here.event = self.record(TAGGER, top, token, number)
            return Place(shift(self.nodes, top, token, number), here.words + 1, False, -1, -1)
        legal = legal_moves(self.moves, self.nodes, top)
        if not legal.first <= number < legal.end:
            raise ValueError("a parse has an illegal move")
        if legal.end - legal.first > 1:  # a forced null teaches nothing
            here.event = self.record(CONSTRUCTOR, top, token - 1, number)
        if number != self.moves.null:
            top = construct(self.moves, self.nodes, top, number)
        return Place(top, here.words, number == self.moves.null, -1, -1)

    def event_counts(self, str role):
        """For each sentence."""
        return np.diff(self.starts[ROLE_NUMBERS[role]])

    def read_events(self, str role, ContextReader reader not None, sentences, words):
        """The sentences' contexts, outcomes, legal ranges (None if all are legal) and weights.

        Last come the children of the phrases that the contexts read.
        """
        cdef int which = ROLE_NUMBERS[role], sentence, at, i
        cdef Py_ssize_t count = 0, row = 0, chosen = len(sentences), s
        cdef const int* picked = ids_of(sentences, chosen, 0, len(self))
        cdef const int* starts = self.starts[which].data()
        cdef Event event
        cdef int end
        cdef Phrases phrases = Phrases()
        cdef int* child
        cdef size_t place
        cdef const int* word = ints_of(words, self.tokens)
        for s in range(chosen):
            count += starts[picked[s] + 1] - starts[picked[s]]
        contexts, outcomes = np.zeros((count, reader.width), np.int32), np.zeros(count, np.int32)
        ranges, weights = np.zeros((count, 2), np.int32), np.empty(count, np.float32)
        cdef int* symbols = ints_of(contexts, count * reader.width)
        cdef int* outcome = ints_of(outcomes, count)
        cdef Legal* legal = <Legal*>ints_of(ranges, 2 * count)
        cdef float* weight = floats_of(weights, count)
        for s in range(chosen):
            sentence = picked[s]
            end = self.first_tokens[sentence + 1]
            phrases.start_at(self.first_nodes[sentence])
            for at in range(starts[sentence], starts[sentence + 1]):
                event = self.events[which][at]
                read_context(reader, self.nodes, event.top, event.token, symbols)
                if reader.reads_phrases:
                    phrases.identify(reader, self.nodes, symbols)
                for i in range(reader.width):
                    if reader.items[i].field in (WORD, PHRASE) and symbols[i] >= 0:
                        symbols[i] = word[symbols[i]]
                read_ahead(reader, Words(word + event.token + 1, end - event.token - 1), symbols)
                if which == PREDICTOR:
                    event.outcome = word[event.token] - END_WORD
                outcome[row] = event.outcome
                legal[row] = legal_moves(self.moves, self.nodes, event.top)
                weight[row] = event.weight
                symbols += reader.width
                row += 1
        for place in range(phrases.children.size()):
            child = &phrases.children[place]
            if child[0] >= 0:
                child[0] = word[child[0]]
        children = ids_from(phrases.children).reshape(-1, 2)
        return contexts, outcomes, ranges if which == CONSTRUCTOR else None, weights, children

    def read_prefixes(self, str role, sentences, words):
        """The sentences, with START before each; and each event's latest word among them."""
        cdef int which = ROLE_NUMBERS[role], sentence, first, leaf, at
        cdef const int* picked = ids_of(sentences, len(sentences), 0, len(self))
        cdef const int* word = ints_of(words, self.tokens)
        cdef vector[int] text, places
        for sentence in picked[:len(sentences)]:
            first = self.first_tokens[sentence]
            for at in range(self.starts[which][sentence], self.starts[which][sentence + 1]):
                leaf = self.nodes[self.events[which][at].top].last_leaf
                places.push_back(
                    text.size() + (0 if leaf == START else 1 + self.nodes[leaf].word - first)
                )
            text.push_back(START)
            for at in range(first, self.first_tokens[sentence + 1]):
                text.push_back(word[at])
        return ids_from(text), ids_from(places)
