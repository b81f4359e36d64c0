% Decision rules for class, exported by rulebridge.
%
% To be asked the questions, run this file with one of:
%
%     swipl FILE
%     gprolog --consult-file FILE
%
% To load it without them, give swipl a -g goal or gprolog an --init-goal.
% consultation/0 then starts them. They follow from the rules below, so a rule
% that you edit or add changes them too.

% @target class: {late, new}

:- dynamic(decision_rule/3).
:- dynamic(target/1).
:- dynamic(listed_values/2).

%!  classify(+Row, ?Class) is semidet.
%!  classify(+Row, ?Class, ?Rule) is semidet.
%
%   Row is a list of Name=Value. Rule is the rule that decides, and Class its
%   answer. An absent name, an unbound value, '' and NaN are missing, and a test
%   on a missing value fails. A value of the wrong type is a type_error.

classify(Row, Class) :-
    classify(Row, Class, _).

classify(Row, Class, Rule) :-
    row_case(Row, Case),
    decision_rule(Fired, Case, Answer),
    !,
    Class = Answer,
    Rule = Fired.

%!  attribute_type(?Name, ?Type)
%
%   The attributes that a rule may test. Type is number, text, boolean, date or any.

attribute_type(applied, date).

% The types of these are checked in every row; the others when a rule looks them up.
tested_attributes([applied]).

% What the dialogue decides, and the values that it offers.
target(class).

%!  decision_rule(?Rule, +Case, ?Class)
%
%   The rules, in order. The first that fires decides.

decision_rule(r1, Case, late) :-
    value(Case, applied, Applied),
    Applied @< '2024-01-01'.

decision_rule(otherwise, _, new).

% What the rules are written with.

%!  value(+Case, +Name, ?Value) is semidet.
%
%   The attribute Name has Value. Fails if it is missing. A number is a float, so
%   compare it with =:= and not by unification.

value(case(Tested, Row), Name, Value) :-
    ( memberchk(Name=Known, Tested) -> true ; row_value(Row, Name, Known) ),
    Value = Known.
value(answers(Answers), Name, Value) :-
    ( memberchk(Name=_, Answers) -> true ; type_of(Name, _), throw(unasked(Name)) ),
    row_value(Answers, Name, Known),
    Value = Known.

%!  number_in(+Number, +Numbers) is semidet.

number_in(Number, [Member|Members]) :-
    ( Number =:= Member -> true ; number_in(Number, Members) ).

%!  at_least(+Needed, +Members) is semidet.
%
%   The weights of the Weight-Goal members that hold add up to Needed.

at_least(Needed, _) :-
    Needed =< 0,
    !.
at_least(Needed, [Weight-Goal|Members]) :-
    ( call(Goal) -> Rest is Needed - Weight ; Rest = Needed ),
    at_least(Rest, Members).

% Reading a row.

row_case(Row, case(Tested, Row)) :-
    ( is_list(Row) -> true ; throw(error(type_error(list, Row), classify/2)) ),
    forall(member(Item, Row),
           ( Item = (_=_) -> true ; throw(error(type_error(pair, Item), classify/2)) )),
    tested_attributes(Names),
    findall(Name=Value, ( member(Name, Names), row_value(Row, Name, Value) ), Tested).

row_value(Row, Name, Value) :-
    type_of(Name, Type),
    memberchk(Name=Given, Row),
    nonvar(Given),
    Given \== '',
    \+ ( float(Given), Given =\= Given ),
    (   typed_value(Type, Given, Value)
    ->  true
    ;   throw(error(type_error(Type, Given), context(classify/2, Name)))
    ).

type_of(Name, Type) :-
    (   attribute_type(Name, Type)
    ->  true
    ;   throw(error(existence_error(attribute, Name), context(classify/2, _)))
    ).

typed_value(any, Given, Given).
typed_value(text, Given, Given) :- atom(Given).
typed_value(boolean, Given, Given) :- memberchk(Given, [true, false]).
typed_value(number, Given, Given) :- float(Given).
typed_value(number, Given, Float) :- number(Given), Float is float(Given).
% A date is YYYY-MM-DD, and a time may follow it.
typed_value(date, Given, Date) :-
    atom(Given),
    atom_chars(Given, [Y1, Y2, Y3, Y4, '-', M1, M2, '-', D1, D2|Time]),
    memberchk(Time, [[], ['T'|_], [' '|_]]),
    maplist(whole_number, [[Y1, Y2, Y3, Y4], [M1, M2], [D1, D2]], [Year, Month, Day]),
    days_in_month(Year, Month, Days),
    Year >= 1, Day >= 1, Day =< Days,
    sub_atom(Given, 0, 10, _, Date).

whole_number(Digits, Number) :-
    forall(member(Digit, Digits), digit(Digit)),
    number_chars(Number, Digits).

digit(Char) :-
    memberchk(Char, ['0', '1', '2', '3', '4', '5', '6', '7', '8', '9']).

days_in_month(_, Month, 31) :- memberchk(Month, [1, 3, 5, 7, 8, 10, 12]).
days_in_month(_, Month, 30) :- memberchk(Month, [4, 6, 9, 11]).
days_in_month(Year, 2, Days) :-
    ( Year mod 4 =:= 0, ( Year mod 100 =\= 0 ; Year mod 400 =:= 0 ) -> Days = 29 ; Days = 28 ).

% The dialogue: what to ask next.

%!  next_step(+Case, -Finding) is semidet.
%
%   The first rule that the answers have not ruled out.

next_step(Case, finding(Need, Class, 1, rule(Rule, Class, Condition))) :-
    clause(decision_rule(Rule, Given, Class), Body),
    copy_term(Body, Condition),
    Given = Case,
    status(Body, Need).

%!  status(+Goal, -Need) is semidet.
%
%   Need is `none` if Goal holds whatever is answered next, and ask(Name) if that
%   depends on the attribute Name. Fails if the answers so far rule Goal out.

status(Goal, Need) :-
    term_variables(Goal, Variables),
    findall(Each-Variables, possible(Goal, Each), Ways),
    ( memberchk(none-Variables, Ways) -> Need = none ; Ways = [Need-Variables|_] ).

% A goal that looks up an unasked attribute may hold. Its variables then stand for
% that attribute, and the goals after it are still tried, since one may fail.
possible((First, Rest), Need) :-
    !,
    possible(First, FirstNeed),
    possible(Rest, RestNeed),
    first_need([FirstNeed, RestNeed], Need).
possible((Either ; Or), Need) :-
    Either \= (_ -> _),
    !,
    ( possible(Either, Need) ; possible(Or, Need) ).
possible(once(Goal), Need) :-
    !,
    status(Goal, Need).
possible(at_least(Needed, Members), Need) :-
    !,
    findall(Weight-Each, ( member(Weight-Goal, Members), status(Goal, Each) ), Statuses),
    findall(Weight-true, member(Weight-none, Statuses), Sure),
    findall(Weight-true, member(Weight-_, Statuses), Possible),
    (   at_least(Needed, Sure)
    ->  Need = none
    ;   at_least(Needed, Possible),
        Need = ask(_),
        memberchk(_-Need, Statuses)
    ).
possible(Goal, Need) :-
    (   part_of(Goal, unasked(Name))
    ->  true
    ;   catch(Goal, unasked(Name), true)
    ),
    (   var(Name)
    ->  Need = none
    ;   Need = ask(Name),
        term_variables(Goal, Variables),
        maplist(=(unasked(Name)), Variables)
    ).

first_need(Needs, Need) :-
    ( memberchk(ask(Name), Needs) -> Need = ask(Name) ; Need = none ).

part_of(Term, Part) :-
    compound(Term),
    (   Term = Part
    ;   Term =.. [_|Arguments],
        member(Argument, Arguments),
        part_of(Argument, Part)
    ).

% The dialogue: a rule in words, read from its clause.

say_rule(Opening, rule(Rule, Outcome, Condition)) :-
    \+ \+ ( name_variables(Condition),
            numbervars(Condition, 0, _),
            say([Opening, Rule, ': if ', condition(Condition), ' then ', Outcome, '\n']) ).

% The variable of a lookup comes to stand for its attribute.
name_variables(Term) :-
    (   \+ compound(Term)
    ->  true
    ;   Term = value(_, Name, Value)
    ->  ( var(Value) -> Value = attribute(Name) ; true )
    ;   Term =.. [_|Arguments],
        maplist(name_variables, Arguments)
    ).

%!  say(+Words) is det.
%
%   Write an atom, a number, a list of words, or anything that has a wording/2.

say(Atom) :- atom(Atom), !, write(Atom).  % In GNU Prolog, '[]' is a list too.
say(Words) :- is_list(Words), !, forall(member(Word, Words), say(Word)).
say(Number) :- float(Number), !, say_float(Number).
say(Words) :- wording(Words, Simpler), !, say(Simpler).
say(Term) :- unnamed(Term, Plain), write(Plain).

wording(attribute(Name), [Name]).
wording(weight(Class, Weight), [Class, ' weight ', Weight]).
wording(joined(_, []), '').
wording(joined(Between, [First|Rest]), [First|Words]) :-
    findall([Between, Each], member(Each, Rest), Words).
wording(condition(Goal), joined(' and ', Tests)) :-
    findall(Each, operand(',', Goal, Each), Goals),
    findall(test(Each), ( member(Each, Goals), \+ mere_lookup(Each, Goals) ), Tests).
wording(test(true), 'no other rule applies').
wording(test(unopposed), 'no rule votes for another class').
wording(test(fail), false).
wording(test(value(_, Name, attribute(Name))), [Name, ' is not missing']).
wording(test(\+ value(_, Name, attribute(Name))), [Name, ' is missing']).
wording(test(value(_, Name, Value)), [Name, ' = ', Value]).
wording(test(\+ Goal), [Item, ' not in {', joined(', ', Set), '}']) :- set_test(Goal, Item, Set).
wording(test(Goal), [Item, ' in {', joined(', ', Set), '}']) :- set_test(Goal, Item, Set).
wording(test(\+ Goal), ['not (', condition(Goal), ')']).
wording(test(once(Goal)), condition(Goal)).
wording(test((Either ; Or)), ['(', joined(' or ', Choices), ')']) :-
    findall(condition(Each), operand(;, (Either ; Or), Each), Choices).
wording(test(at_least(Needed, Members)), ['at least ', Needed, ' of (', joined(', ', All), ')']) :-
    findall(trait(Weight, Goal), member(Weight-Goal, Members), All).
wording(test(Goal), [Left, ' ', Sign, ' ', Right]) :-
    Goal =.. [Operator, Left, Right],
    sign(Operator, Sign).
wording(test(Goal), [Goal]).
wording(trait(1, Goal), condition(Goal)).
wording(trait(Weight, Goal), [condition(Goal), ': ', Weight]).

operand(Operator, Term, Operand) :-
    (   Term =.. [Operator, Left, Right]
    ->  ( operand(Operator, Left, Operand) ; operand(Operator, Right, Operand) )
    ;   Operand = Term
    ).

% A lookup goes without saying beside a test of what it found.
mere_lookup(value(_, Name, attribute(Name)), Goals) :-
    member(Goal, Goals),
    \+ part_of(Goal, value(_, _, _)),
    part_of(Goal, attribute(Name)).

sign(<, <).      sign(@<, <).
sign(=<, <=).    sign(@=<, <=).
sign(>, >).      sign(@>, >).
sign(>=, >=).    sign(@>=, >=).
sign(=:=, =).    sign(==, =).
sign(=\=, '!='). sign(\==, '!=').

set_test(memberchk(Item, Set), Item, Set) :- is_list(Set).
set_test(number_in(Item, Set), Item, Set) :- is_list(Set).

unnamed(attribute(Name), Name) :- !.
unnamed(Term, Plain) :-
    Term =.. [Functor|Arguments],
    maplist(unnamed, Arguments, Others),
    Plain =.. [Functor|Others].

% The fewest digits that read back as the same number.
say_float(Number) :-
    (   member(Format, ['~15g', '~16g']),
        formatted(Format, Number, Chars),
        typed_number(Chars, Read),
        Read =:= Number
    ->  format(Format, [Number])
    ;   format('~17g', [Number])
    ).

:- if(current_prolog_flag(dialect, swi)).
formatted(Format, Number, Chars) :- format(chars(Chars), Format, [Number]).
:- else.
formatted(Format, Number, Chars) :- format_to_chars(Chars, Format, [Number]).
:- endif.

% The dialogue: questions and answers. What is typed is only ever read as characters.

%!  consultation is det.
%
%   Ask what the rules need, and name the conclusion.

consultation :-
    target(Target),
    say(['Answer the questions to decide ', Target, '.\n',
         'Type unknown, or nothing, for a missing value. Type why to see the rule being tried.\n',
         'Put a value in double quotes to give it just as it is, listed or not: "why".\n']),
    consultation([]).

consultation(Answers) :-
    % findall/3 makes GNU Prolog free the memory of the search.
    findall(Step, once(next_step(answers(Answers), Step)), Steps),
    (   Steps = [finding(ask(Name), _, _, Rule)]
    ->  (   ask(Name, Rule, Value)
        ->  consultation([Name=Value|Answers])
        ;   say('\nThe input ended before a conclusion was reached.\n')
        )
    ;   Steps = [finding(none, Class, _, Rule)]
    ->  target(Target),
        say(['\nConclusion: ', Target, ' = ', Class, '\n']),
        say_rule('Rule ', Rule)
    ;   say('\nNo rule applies.\n')
    ).

%!  ask(+Name, +Rule, -Value) is semidet.
%
%   Value is '' if it is missing. Fails at the end of the input.

ask(Name, Rule, Value) :-
    type_of(Name, Type),
    (   listed_values(Name, Listed)
    ->  Hint = joined(', ', Listed)
    ;   Listed = [],
        expected(Type, Hint)
    ),
    say(['\n', Name, ' (', Hint, ')? ']),
    flush_output,
    get_char(First),
    First \== end_of_file,
    rest_of_line(First, Line),
    trimmed(Line, Chars),
    once(reply(Chars, Type, Listed, Reply)),
    (   Reply = value(Value)
    ->  true
    ;   ( Reply == why -> say_rule('Trying rule ', Rule) ; say([Reply, '\n']) ),
        ask(Name, Rule, Value)
    ).

expected(number, 'a number, like 2500 or 2.5e3').
expected(boolean, 'yes or no').
expected(date, 'a date, like 2024-01-31').
expected(text, text).
expected(any, text).

reply([], _, _, value('')).
reply(Chars, Type, Listed, value(Value)) :-
    typed(Type, Chars, Value),
    ( number(Value) -> number_in(Value, Listed) ; memberchk(Value, Listed) ).
reply(Chars, _, _, Reply) :-
    lower_case(Chars, Word),
    memberchk(Word-Reply, [unknown-value(''), why-why, 'why?'-why]).
reply(Chars, Type, Listed, Reply) :-
    ( append(['"'|Inner], ['"'], Chars) -> Offered = [] ; Inner = Chars, Offered = Listed ),
    atom_chars(Text, Inner),
    (   \+ typed(Type, Inner, _)
    ->  expected(Type, Expected),
        Reply = ['"', Text, '" is not ', Expected, '.']
    ;   Offered \== []
    ->  Reply = ['"', Text, '" is not listed. Put it in double quotes if you mean it.']
    ;   typed(Type, Inner, Value),
        Reply = value(Value)
    ).

typed(any, Chars, Text) :- atom_chars(Text, Chars).
typed(text, Chars, Text) :- atom_chars(Text, Chars).
typed(number, Chars, Number) :- typed_number(Chars, Number).
typed(date, Chars, Date) :- atom_chars(Text, Chars), typed_value(date, Text, Date).
typed(boolean, Chars, Truth) :-
    lower_case(Chars, Word),
    memberchk(Word-Truth, [yes-true, y-true, true-true, no-false, n-false, false-false]).

% Prolog's own syntax would take 0x1F and 0'a, and refuse .5 and 1e3.
typed_number(Chars, Number) :-
    phrase(numeral(Sign, Whole, Fraction, Power), Chars),
    Whole-Fraction \== []-[],
    append(['0'|Whole], ['.'|Fraction], Digits),
    append(Digits, ['0', e|Power], Spelt),
    catch(number_chars(Size, Spelt), error(syntax_error(_), _), fail),
    Size =< 1.7976931348623157e308,
    !,
    ( Sign == (-) -> Number is -Size ; Number = Size ).

numeral(Sign, Whole, Fraction, [PowerSign, Digit|Digits]) -->
    plus_or_minus(Sign),
    digits(Whole),
    ( ['.'] -> digits(Fraction) ; { Fraction = [] } ),
    (   ( [e] ; ['E'] )
    ->  plus_or_minus(PowerSign),
        digits([Digit|Digits])
    ;   { PowerSign = (+), Digit = '0', Digits = [] }
    ).

plus_or_minus(Sign) --> [Sign], { memberchk(Sign, [+, -]) }, !.
plus_or_minus(+) --> [].

digits([Digit|Digits]) --> [Digit], { digit(Digit) }, !, digits(Digits).
digits([]) --> [].

rest_of_line(Char, []) :-
    memberchk(Char, ['\n', end_of_file]),
    !.
rest_of_line(Char, [Char|Chars]) :-
    get_char(Next),
    rest_of_line(Next, Chars).

trimmed(Line, Chars) :-
    after_blanks(Line, Rest),
    reverse(Rest, Backwards),
    after_blanks(Backwards, Kept),
    reverse(Kept, Chars).

after_blanks([Char|Chars], Rest) :-
    memberchk(Char, [' ', '\t', '\r']),
    !,
    after_blanks(Chars, Rest).
after_blanks(Chars, Chars).

lower_case(Chars, Word) :-
    findall(Lower,
            (   member(Char, Chars),
                char_code(Char, Code),
                ( Code >= 0'A, Code =< 0'Z -> Lower is Code + 32 ; Lower = Code )
            ),
            Codes),
    atom_codes(Word, Codes).

% The dialogue starts by itself only when this file is all that the command line names.
:- if(current_prolog_flag(dialect, swi)).

run_dialogue :-
    set_stream(user_input, encoding(utf8)),
    set_stream(user_output, encoding(utf8)),
    prompt(_, ''),
    consultation.

:- if(( current_prolog_flag(dialect, swi),  % GNU Prolog tries even a nested test.
        prolog_load_context(source, File),
        current_prolog_flag(associated_file, File),
        current_prolog_flag(os_argv, Arguments),
        \+ memberchk('-g', Arguments) )).
:- initialization(run_dialogue, main).
:- endif.

:- else.

run_dialogue :-
    % The line editor on user_input drops every character beyond ASCII.
    catch(( open('/dev/stdin', read, Keys, [eof_action(reset)]), set_input(Keys) ), _, true),
    % After an error, the top level would take the remaining answers for goals.
    catch(consultation, Error, ( format(user_error, '~nError: ~q~n', [Error]), halt(1) )),
    halt.

:- initialization(( argument_list([]) -> run_dialogue ; true )).

:- endif.
