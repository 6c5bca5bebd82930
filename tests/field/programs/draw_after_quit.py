# The display surface has no pixels after pygame.quit(), and draw does not check.
# report: https://github.com/pygame/pygame/issues/3679
# batch: 2
# python: 3.11
# requires: pygame==2.1.3
# says: NULL & closed & maintainers of pygame
import os

os.environ["SDL_VIDEODRIVER"] = "dummy"
import pygame

def paint(window):
    pygame.draw.rect(window, "green", (5, 5, 20, 20))

window = pygame.display.set_mode((64, 64))
pygame.quit()
paint(window)
