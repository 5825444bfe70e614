#!/bin/sh
echo 'after Shell' > changed/rewritten.txt
rm changed/removed.txt
echo new > changed/made.txt
