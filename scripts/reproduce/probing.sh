#!/bin/sh
# Probing in five languages: pretrained vectors where there are some, else the tables that learned.py fitted.
# usage: probing.sh DATA [WORK]
set -eu
data=$1 work=${2:-work}
cosalign probe "$data/probing/xprobe" --model "$work/es-de" --report "$work/probing.html" --vectors \
    "en=$data/vectors/en.glove-6B.50d.vec.gz" \
    "fr=$data/vectors/fr.fasttext-oscar.300d.vec.gz" \
    "ru=$data/vectors/ru.glove-navec-news.300d.vec.gz"
