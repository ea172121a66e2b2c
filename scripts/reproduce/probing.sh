#!/bin/sh
# Probing in five languages: pretrained vectors where there are some, else the tables that learned.py fitted.
# usage: probing.sh DATA [WORK]
set -eu
data=$1 work=${2:-work}
probe() {
    cosalign probe "$data/probing/xprobe" --model "$work/es-de" "$@" --vectors \
        "en=$data/vectors/en.glove-6B.50d.vec.gz" \
        "fr=$data/vectors/fr.fasttext-oscar.300d.vec.gz" \
        "ru=$data/vectors/ru.glove-navec-news.300d.vec.gz"
}
probe --tasks coordination_inversion
# Fewer coefficients for the rest, to save time; word content has a thousand labels.
probe --coefficients 3 --report "$work/probing.html" --tasks \
    bigram_shift,obj_number,odd_man_out,past_present,sentence_length,subj_number,tree_depth
probe --coefficients 1 --tasks word_content
